import asyncio
import json
import socket
import threading
from datetime import timedelta

import pytest
import trustme
from fastapi import FastAPI, Request, Response
from standardwebhooks import Webhook, WebhookVerificationError

from fleet.events import delivery
from fleet.events.delivery import deliver_events
from lab.loopback import serve_on_loopback
from tests.fleet.harness import wait_until
from tests.fleet.stored import everything_stored


class Receiver:
    def __init__(self):
        self.deliveries, self.statuses = [], []
        self.unstuck = threading.Event()
        self.app = FastAPI()

        @self.app.post("/{path}")
        async def take(path: str, request: Request):
            while path == "stuck" and not self.unstuck.is_set():
                await asyncio.sleep(0.02)
            self.deliveries.append((await request.body(), dict(request.headers)))
            status = self.statuses.pop(0) if self.statuses else 204
            return Response(status_code=status, headers={"Location": "/elsewhere"})

    @property
    def texts(self):
        return [json.loads(body)["data"]["text"] for body, _ in self.deliveries]


def serve(app, authority, folder):
    pem = folder / "receiver.pem"
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    return serve_on_loopback(app, pem)


@pytest.fixture
def receiver(api, authority, tmp_path):
    receiver = Receiver()
    with serve(receiver.app, authority, tmp_path) as served:
        receiver.url = served.url
        yield receiver
    for webhook in api.get("/webhooks"):
        api.request("DELETE", f"/customers/{webhook['name']}/webhook")


def hook(api, url, customer="acme", **more):
    return api.request("PUT", f"/customers/{customer}/webhook", json={"url": url, **more})


def state(api):
    return api.get("/customers/acme/webhook")


def test_events_arrive_signed_in_order_and_only_at_their_own_customer(api, tell, receiver):
    tell("acme", "before the webhook")
    secret = hook(api, f"{receiver.url}/hook?key=hush")["secret"]
    tell("acme", "one", "twö")
    tell("bolt", "another's")
    deliver_events(api.controller)
    assert receiver.texts == ["one", "twö"]
    for body, headers in receiver.deliveries:
        assert Webhook(secret).verify(body, headers)["id"] == headers["webhook-id"]
    assert (state(api)["waiting"], state(api)["secret"]) == (0, None)
    stored = everything_stored(api)
    assert secret not in stored
    assert "hush" not in stored


@pytest.mark.parametrize("status", [500, 404, 307])
def test_an_event_is_repeated_until_taken_and_later_ones_wait(api, tell, receiver, status):
    hook(api, f"{receiver.url}/hook")
    receiver.statuses = [status, status]
    tell("acme", "one", "two")
    deliver_events(api.controller)
    deliver_events(api.controller)
    assert receiver.texts == ["one"]
    assert (state(api)["waiting"], state(api)["failures"]) == (2, 1)
    assert str(status) in state(api)["last_error"]

    api.controller.clock.advance(timedelta(seconds=2))
    deliver_events(api.controller)
    api.post("/customers/acme/webhook/retry")
    deliver_events(api.controller)
    assert receiver.texts == ["one", "one", "one", "two"]
    assert len({headers["webhook-id"] for _, headers in receiver.deliveries[:3]}) == 1
    assert state(api)["last_error"] is None


def test_a_crash_after_a_delivery_repeats_it_and_skips_nothing(api, tell, receiver, monkeypatch):
    hook(api, f"{receiver.url}/hook")
    tell("acme", "one", "two")
    with monkeypatch.context() as patch:
        patch.setattr(delivery, "_record_attempt", lambda *_: 1 / 0)
        with pytest.raises(ExceptionGroup):
            deliver_events(api.controller)
    deliver_events(api.controller)
    assert receiver.texts == ["one", "one", "two"]


def test_a_stuck_receiver_delays_no_other_customer(api, tell, receiver):
    hook(api, f"{receiver.url}/stuck")
    hook(api, f"{receiver.url}/hook", "bolt")
    tell("acme", "stuck")
    courier = threading.Thread(target=deliver_events, args=[api.controller])
    courier.start()
    for count, text in enumerate(["free", "still free"], 1):
        tell("bolt", text)
        wait_until(lambda count=count: len(receiver.texts) == count)
    receiver.unstuck.set()
    courier.join()
    assert receiver.texts == ["free", "still free", "stuck"]


def test_a_cursor_repeats_or_skips_events(api, tell, receiver):
    start = hook(api, f"{receiver.url}/hook")["cursor"]
    tell("acme", "one", "two")
    deliver_events(api.controller)
    assert hook(api, f"{receiver.url}/moved", after=start + 1)["secret"] is None
    deliver_events(api.controller)
    assert receiver.texts == ["one", "two", "two"]
    assert "no event" in api.refusal(
        "PUT", "/customers/acme/webhook", url=receiver.url, after=10**9
    )


def test_a_name_that_resolves_to_a_private_address_is_never_dialled(
    api, tell, receiver, monkeypatch
):
    resolve = socket.getaddrinfo
    with socket.create_server(("127.0.0.2", 0)) as inside:
        hook(api, f"https://hooks.example.com:{inside.getsockname()[1]}/")
        tell("acme", "one")
        with monkeypatch.context() as patch:
            patch.setattr(socket, "getaddrinfo", lambda _, *a, **k: resolve("127.0.0.2", *a, **k))
            deliver_events(api.controller)
        inside.setblocking(False)
        with pytest.raises(BlockingIOError):
            inside.accept()
    assert "not a public one" in state(api)["last_error"]


def test_an_untrusted_certificate_gets_nothing(api, tell, receiver, tmp_path):
    with serve(receiver.app, trustme.CA(), tmp_path) as impostor:
        hook(api, f"{impostor.url}/hook")
        tell("acme", "one")
        deliver_events(api.controller)
    assert receiver.texts == []
    assert "certificate" in state(api)["last_error"]


def test_only_the_operator_and_the_own_workspace_change_a_webhook(api, receiver):
    def status(scope, customer):
        with api.client_for(scope, customer) as client:
            return client.put("/customers/acme/webhook", json={"url": receiver.url}).status_code

    assert status("person", "acme") == status("read-only", "acme") == 403
    assert status("workspace", "bolt") == 404
    assert status("workspace", "acme") == 200
    with api.client_for("workspace", "bolt") as other:
        assert other.get("/webhooks").json() == []


def test_a_former_secret_signs_for_a_day(api, tell, receiver):
    former = hook(api, f"{receiver.url}/hook")["secret"]
    current = api.post("/customers/acme/webhook/rotate")["secret"]
    tell("acme", "during")
    deliver_events(api.controller)
    for secret in (former, current):
        Webhook(secret).verify(*receiver.deliveries[0])

    api.controller.clock.advance(timedelta(hours=24))
    tell("acme", "after")
    deliver_events(api.controller)
    api.controller.clock.advance(timedelta(hours=-24))
    body, headers = receiver.deliveries[1]
    signed_at = api.controller.clock.now() + timedelta(hours=24)
    assert headers["webhook-signature"] == Webhook(current).sign(
        headers["webhook-id"], signed_at, body
    )
    with pytest.raises(WebhookVerificationError):
        Webhook(former).verify(body, headers)
