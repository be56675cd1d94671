"""With the controller killed around every commit, no message or spend is lost or doubled."""

import asyncio
import time

import httpx
import pytest

from core.link import client, work
from lab.simulated import simulated_cloud
from tests.fleet.harness import PatientApi, free_port, make_folder, process, wait_until
from tests.fleet.work.office import ask_model, openrouter


def send(api, text):
    """As a workspace does: the same key until some answer comes."""
    for _ in range(600):
        try:
            headers = {"Idempotency-Key": f"message-{text}"}
            answer = api.http.post("/employees/ada/messages", json={"text": text}, headers=headers)
        except httpx.TransportError:
            time.sleep(0.1)
        else:
            assert answer.is_success or answer.headers["Idempotency-Outcome"] == "reply-lost"
            return
    raise AssertionError("the controller did not come back")


def echoing_computer(account, started):
    """Keeps the daemon's side of the contract: each session runs once, and is reported."""

    def install(_, link):
        async def take(duty):
            if (session := duty.session) is None or session.id in started:
                return
            started.append(session.id)
            await link.report(work.SessionStarted(session_id=session.id))
            whole, cancelled, _ = [
                await asyncio.to_thread(ask_model, account, session, cost) for cost in (1, 2, 4)
            ]
            await link.report(whole)
            await link.report(cancelled.model_copy(update={"cost_usd": None}))
            ended = work.SessionEnded(
                session_id=session.id,
                outcome=work.Outcome.COMPLETED,
                reply=" ".join(message.text for message in session.messages),
                answered=[message.id for message in session.messages],
            )
            await link.report(ended)

        link.on_section(work.Duty, take)

    return install


def test_every_message_is_answered_once_in_order_and_usage_agrees_with_the_bill(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(client, "retry_delay_s", lambda *_: 0.05)
    folder, started = tmp_path / "controller", []
    with (
        openrouter() as (account, settings, secrets),
        simulated_cloud(tmp_path / "cloud", action_s=0) as sim,
    ):
        sim.backend.programs.append(echoing_computer(account, started))
        api = PatientApi(folder, *make_folder(folder, sim, free_port(), settings, secrets), sim)
        with api.http, process("-m", "tests.fleet.work.dying_at_commits", folder):
            api.add_customer()
            api.hire()
            wait_until(account.live_keys)
            (folder / "deaths").mkdir()
            for text in "abc":
                send(api, text)

            def all_answered():
                rows = api.get("/employees/ada/messages")
                return all(row["is_reply"] or row["reply_id"] for row in rows) and rows

            def all_counted():
                (row,) = api.get("/usage")
                return row["models_usd"] == pytest.approx(7 * len(started))

            rows = wait_until(all_answered, 200)
            wait_until(all_counted, 200)
            events = api.get("/events", after=0, limit=1000)["events"]

    replies = [row["text"] for row in rows if row["is_reply"]]
    assert " ".join(replies) == "a b c"
    assert [e["data"]["text"] for e in events if e["type"] == "message.replied"] == replies
    assert list(account.bill().values()) == [7 * len(started)]
    deaths = [path.name for path in (folder / "deaths").iterdir()]
    for moment in ("before", "after"):
        for write in ("INSERT messages,INSERT sessions", "INSERT charges", "DELETE wakes"):
            assert any(d.startswith(moment) and write in d for d in deaths), (moment, write, deaths)
