import json
from datetime import UTC, datetime, timedelta

import httpx
import pytest
from tenacity import retry, stop_after_delay, wait_fixed

from core.clock import ManualClock
from lab.loopback import serve_on_loopback
from lab.services.openrouter import Account, create_app, create_control
from lab.services.openrouter.script import ToolCall, Turn

ASK = {"model": "anthropic/claude-haiku-4.5", "messages": [{"role": "user", "content": "Hi"}]}


@pytest.fixture
def account():
    return Account(ManualClock(datetime(2027, 1, 31, 12, tzinfo=UTC)))


@pytest.fixture
def served(account):
    app = create_app(account)
    app.mount("/control", create_control(account))
    with serve_on_loopback(app) as loopback:
        yield loopback


def client(served, secret):
    headers = {"Authorization": f"Bearer {secret}"}
    return httpx.Client(base_url=f"{served.url}/api/v1", headers=headers, timeout=30)


@pytest.fixture
def manager(account, served):
    with client(served, account.management_key) as http:
        yield http


@pytest.fixture
def key(manager):
    return manager.post("/keys", json={"name": "ada", "limit": 1, "limit_reset": "monthly"}).json()


@pytest.fixture
def caller(served, key):
    with client(served, key["key"]) as http:
        yield http


def ask(caller, **changes):
    return caller.post("/chat/completions", json=ASK | changes)


def chunks_of(reply):
    return [json.loads(line[6:]) for line in reply.text.splitlines() if line.startswith("data: {")]


def offering(*names):
    return [{"type": "function", "function": {"name": name}} for name in names]


def test_each_kind_of_key_does_only_its_own_job(manager, caller):
    assert ask(manager).status_code == 401
    assert caller.get("/keys").status_code == 401
    assert ask(caller).status_code == 200


def test_a_stream_builds_the_tool_call_and_ends_with_its_cost(account, caller):
    arguments = {"text": "long enough to be cut into several pieces"}
    account.model.play(Turn(calls=[ToolCall(name="note", arguments=arguments)], cost=0.25))
    reply = ask(caller, stream=True, tools=offering("mcp__fleet__note"))
    *body, finish, usage = chunks_of(reply)
    pieces = [chunk["choices"][0]["delta"]["tool_calls"][0]["function"] for chunk in body[1:]]
    assert pieces[0]["name"] == "mcp__fleet__note"
    assert json.loads("".join(piece["arguments"] for piece in pieces)) == arguments
    assert finish["choices"][0]["finish_reason"] == "tool_calls"
    assert (usage["choices"], usage["usage"]["cost"]) == ([], 0.25)
    assert reply.text.startswith(": ")
    assert reply.text.endswith("data: [DONE]\n\n")


def test_scripts_are_matched_and_used_up(account, caller):
    account.model.play("one", "two", when="Hi")
    account.model.play("never", when="Goodbye")
    said = [ask(caller).json()["choices"][0]["message"]["content"] for _ in range(3)]
    assert said[:2] == ["one", "two"]
    assert "no script" in said[2]


def test_with_no_script_an_agent_runs_a_command_and_reports_its_output(caller):
    first = ask(caller, tools=offering("terminal")).json()["choices"][0]["message"]
    assert "hello.txt" in first["tool_calls"][0]["function"]["arguments"]
    messages = [*ASK["messages"], first, {"role": "tool", "content": '{"output": "Written\\n"}'}]
    second = ask(caller, tools=offering("terminal"), messages=messages).json()
    assert second["choices"][0]["message"]["content"].endswith(": Written")


def test_a_cancelled_stream_is_billed_and_can_be_looked_up_later(account, caller):
    account.model.play(Turn(text="unheard", hold="for ever", cost=0.5))
    with caller.stream("POST", "/chat/completions", json=ASK | {"stream": True}) as reply:
        query = {"id": reply.headers["X-Generation-Id"]}
        assert caller.get("/generation", params=query).status_code == 404

    @retry(stop=stop_after_delay(30), wait=wait_fixed(0.02))
    def look_up():
        return caller.get("/generation", params=query).json()["data"]

    assert (look_up()["cancelled"], look_up()["total_cost"]) == (True, 0.5)
    assert account.bill() == {"ada": 0.5}


def test_a_held_call_goes_on_when_released(served, caller):
    script = {"turns": [{"text": "at last", "hold": "gate"}]}
    caller.post(f"{served.url}/control/scripts", json=script).raise_for_status()
    with caller.stream("POST", "/chat/completions", json=ASK) as reply:
        assert caller.get(f"{served.url}/control/holds").json() == ["gate"]
        caller.delete(f"{served.url}/control/holds/gate")
        assert b"at last" in reply.read()
    assert caller.get(f"{served.url}/control/requests").json()[0]["body"] == ASK


def test_a_spent_key_works_again_next_month(account, manager, caller, key):
    account.model.play(Turn(text="dear", cost=0.6), forever=True)
    replies = [ask(caller) for _ in range(3)]
    assert [reply.status_code for reply in replies] == [200, 200, 403]
    assert replies[2].json()["error"]["message"] == "Key limit exceeded (monthly limit)"
    account.clock.advance(timedelta(hours=12))
    assert ask(caller).status_code == 200
    shown = manager.get(f"/keys/{key['data']['hash']}").json()["data"]
    assert (shown["usage"], shown["usage_monthly"]) == (1.8, 0.6)


def test_a_deleted_key_works_a_little_longer(account, manager, caller, key):
    lag_s = manager.delete(f"/keys/{key['data']['hash']}").json()["propagation_seconds"]
    assert manager.get("/keys").json() == {"data": []}
    assert ask(caller).status_code == 200
    account.clock.advance(timedelta(seconds=lag_s))
    assert ask(caller).status_code == 401


def test_errors_before_and_during_a_stream(account, caller):
    assert ask(caller, provider={"only": ["nobody"]}).status_code == 404
    assert ask(caller, messages=[]).json()["error"]["code"] == 400
    account.model.play(Turn(error=429), Turn(text="half", breaks=True))
    assert ask(caller).headers["Retry-After"]
    assert account.bill() == {"ada": 0}
    last = chunks_of(ask(caller, stream=True))[-1]
    assert (last["choices"][0]["finish_reason"], last["error"]["code"]) == ("error", 502)


def test_credits_and_endpoints_without_retention(account, manager, caller):
    account.model.play(Turn(cost=0.5))
    ask(caller)
    assert manager.get("/credits").json()["data"] == {"total_credits": 10_000, "total_usage": 0.5}
    assert caller.get("/credits").status_code == 401
    assert ASK["model"] in {
        each["model_id"] for each in caller.get("/endpoints/zdr").json()["data"]
    }
