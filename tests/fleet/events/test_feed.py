import json
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from fleet.events.retention import remove_old_events


@pytest.fixture
def start(api):
    return api.get("/events")["cursor"]


def texts(events):
    return [event["data"]["text"] for event in events]


def streamed(lines):
    return (json.loads(line[6:]) for line in lines if line.startswith("data: "))


def test_pages_go_on_from_a_cursor_without_gap_or_repeat(api, tell, start):
    tell("acme", *"abcde")
    seen, cursor = [], start
    for _ in range(4):
        page = api.get("/events", after=cursor, limit=2)
        seen, cursor = seen + page["events"], page["cursor"]
    assert texts(seen) == list("abcde")
    assert len({event["id"] for event in seen}) == 5
    assert texts(api.get("/events", limit=2)["events"]) == ["d", "e"]


def test_a_customer_reads_only_its_own(api, tell, start):
    tell("acme", "ours")
    tell("bolt", "theirs")
    with api.client_for("workspace", "acme") as workspace:
        assert texts(workspace.get("/events", params={"after": start}).json()["events"]) == ["ours"]
        assert workspace.get("/events", params={"customer": "bolt"}).status_code == 404
        assert workspace.get("/events/stream", params={"customer": "bolt"}).status_code == 404


def test_a_long_poll_returns_with_the_next_event(api, tell, start):
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(api.get, "/events", after=start, wait_s=50, customer="acme")
        tell("bolt", "another's")
        tell("acme", "awaited")
        assert texts(waiting.result()["events"]) == ["awaited"]


def test_a_stream_resumes_where_it_was_cut(api, tell, start):
    with api.http.stream("GET", "/events/stream") as stream:
        tell("acme", "first\n\ndata: not an event", "second")
        first = next(streamed(stream.iter_lines()))
    assert texts([first]) == ["first\n\ndata: not an event"]
    tell("acme", "while away")
    resume = {"Last-Event-ID": str(first["cursor"])}
    with api.http.stream("GET", "/events/stream", params={"after": 0}, headers=resume) as stream:
        events = streamed(stream.iter_lines())
        assert texts([next(events), next(events)]) == ["second", "while away"]


def test_a_stream_ends_when_its_token_is_revoked(api, tell):
    token = api.post("/tokens", name="reader", scope="read-only", customer="acme")
    with api.client(token["token"]) as reader, reader.stream("GET", "/events/stream") as stream:
        api.request("DELETE", f"/tokens/{token['id']}")
        tell("acme", "no longer theirs to read")
        assert list(streamed(stream.iter_lines())) == []


def test_types_are_described_and_a_misspelt_one_is_refused(api):
    types = {kind["name"]: kind for kind in api.get("/events/types")}
    assert "manager" in types["notice"]["data_schema"]["properties"]
    assert "choose from" in api.refusal("GET", "/events?type=notise")
    assert "after" in api.refusal("GET", f"/events?after={2**70}")


def test_old_events_go_unless_a_webhook_still_needs_them(api, tell):
    tell("acme", "read")
    stale = api.get("/events")["cursor"]
    api.request("PUT", "/customers/bolt/webhook", json={"url": "https://127.0.0.1:1/"})
    tell("acme", "missed")
    tell("bolt", "undelivered")
    caught_up = api.get("/events", customer="acme", after=stale)["cursor"]
    api.controller.clock.advance(timedelta(days=30, seconds=1))
    tell("acme", "fresh")
    remove_old_events(api.controller)

    assert texts(api.get("/events", after=0)["events"]) == ["undelivered", "fresh"]
    assert texts(api.get("/events", customer="acme", after=caught_up)["events"]) == ["fresh"]
    for path in ("/events", "/events/stream"):
        assert api.http.get(path, params={"after": stale}).status_code == 410
