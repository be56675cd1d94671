import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_host.models.admission import MAX_REQUEST_BYTES, MAX_VALUES, admit
from agent_host.models.bill import Bill
from agent_host.models.meter import MAX_OPEN_CALLS, Meter, Verdict
from core.errors import Refusal
from core.link.work import Outcome
from lab.services.openrouter.script import Turn
from tests.agent_host.rig import MODELS, running_rig, until

PATH = "/v1/chat/completions"
HELLO = {"model": "lab/main", "messages": [{"role": "user", "content": "hello"}]}
STREAM = HELLO | {"stream": True}
PIN = {
    "only": ["anthropic"],
    "order": ["anthropic"],
    "allow_fallbacks": False,
    "data_collection": "deny",
    "zdr": True,
}
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from(["text", "image_url", "function"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["type", "content", "image_url", "url"]), inner)
    ),
    max_leaves=8,
)


def with_part(part):
    return {"messages": [{"role": "user", "content": [part]}]}


@pytest.fixture
def rig():
    with running_rig() as rig:
        yield rig


@pytest.mark.parametrize(
    "change",
    [
        *({name: ["x"]} for name in ("models", "route", "preset", "plugins", "deferred_tools")),
        *({name: "x"} for name in ("service_tier", "trace", "web_search_options", "Provider")),
        *({"model": f"lab/main{suffix}"} for suffix in (":online", ":free", "@preset/x", " ")),
        *(
            {"model": model}
            for model in ("openrouter/auto", "~lab/main-latest", None, ["lab/main"])
        ),
        {"tools": [{"type": "openrouter:web_search"}]},
        {"tool_choice": {"type": "openrouter:shell"}},
        {"n": 50},
        *({"max_tokens": limit} for limit in (0, -1, 0.5, "1", True)),
        with_part({"type": "file", "file": {"file_data": "data:application/pdf;base64,AA=="}}),
        with_part({"type": "image_url", "image_url": {"url": "https://example.com/a.png"}}),
        with_part({"type": "image_url", "image_url": {"url": "data:application/pdf;base64,AA=="}}),
    ],
    ids=str,
)
def test_ways_round_the_route_are_refused(change):
    with pytest.raises(Refusal):
        admit(json.dumps(HELLO | change).encode(), MODELS)


@pytest.mark.parametrize("body", [b"", b"[]", b"[" * 100_000, b'{"seed": NaN}', b"\xff"], ids=len)
def test_malformed_requests_are_refused(body):
    with pytest.raises(Refusal):
        admit(body, MODELS)


def test_a_request_of_countless_values_is_refused_and_a_long_text_is_not():
    with pytest.raises(Refusal, match="commas and brackets"):
        admit(json.dumps(HELLO | {"messages": [{}] * MAX_VALUES}).encode(), MODELS)
    long = with_part({"type": "text", "text": "Some words, and more. " * 200_000})
    assert admit(json.dumps(HELLO | long).encode(), MODELS).model == "lab/main"


@pytest.mark.parametrize(
    "value", [b"[" * 100_000, b'"\xe2"', b'"\\x"', b'"\n"', b"NaN", b"01"], ids=len
)
def test_a_value_that_is_copied_unread_must_still_be_json(value):
    with pytest.raises(Refusal):
        admit(b'{"model": "lab/main", "messages": [], "stop": %s}' % value, MODELS)


@given(st.lists(st.tuples(st.integers(0, 200), st.sampled_from(b'"\\,:[]{} \nu0\xe2')), max_size=3))
def test_a_damaged_request_is_refused_or_leaves_as_plain_json(damage):
    body = bytearray(json.dumps(HELLO | {"stop": ['a"\\', {"b": 1.5}], "user": "é"}).encode())
    for place, byte in damage:
        body[place % len(body)] = byte
    with suppress(Refusal):
        sent = json.loads(admit(bytes(body), MODELS).body.decode())
        assert sent.keys() <= {"model", "messages", "stop", "provider"}
        assert (sent["model"], sent["provider"]) == ("lab/main", PIN)


def test_of_a_repeated_field_only_the_one_that_was_judged_leaves():
    content = '"content": [{"type": "file"}], "content": "hello", "file": "x"'
    body = '{"model": "x", "model": "lab/main", "messages": [{"role": "user", %s}]}'
    sent = json.loads(admit((body % content).encode(), MODELS).body, object_pairs_hook=list)
    assert sent[:2] == [
        ("model", "lab/main"),
        ("messages", [[("role", "user"), ("content", "hello")]]),
    ]


def test_pictures_and_tool_calls_pass_unchanged():
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AA=="}}
    messages = [
        {"role": "user", "content": [{"type": "text", "text": "é\n"}, picture]},
        {"role": "assistant", "content": None, "tool_calls": [{"id": "1"}]},
    ]
    tools = [{"type": "function", "function": {"name": "roll"}}]
    asked = HELLO | {"messages": messages, "tools": tools, "tool_choice": tools[0], "top_p": 0.5}
    assert json.loads(admit(json.dumps(asked, indent=1).encode(), MODELS).body) == asked | {
        "provider": PIN
    }


def test_no_listed_provider_admits_nothing():
    with pytest.raises(Refusal, match="no model provider"):
        admit(json.dumps(HELLO).encode(), MODELS.model_copy(update={"providers": []}))


@given(
    st.dictionaries(st.sampled_from(["messages", "tools", "tool_choice", "provider", "n"]), JSON)
)
def test_whatever_is_admitted_is_pinned(change):
    try:
        admitted = json.loads(admit(json.dumps(HELLO | change).encode(), MODELS).body)
    except Refusal:
        return
    assert admitted["provider"] == PIN
    assert all(tool["type"] == "function" for tool in admitted.get("tools", []))


@given(st.lists(st.integers(1, 40), min_size=1), st.sampled_from(["\n", "\r\n"]))
def test_the_cost_is_found_however_the_stream_is_cut(sizes, newline):
    lines = [
        ": OPENROUTER PROCESSING",
        'data: {"id": "gen-1", "choices": [{"delta": {"content": "\\"usage\\": é"}}]}',
        'data: {"id": "gen-1", "choices": [], "usage": {"cost": 0.25, "prompt_tokens": 3}}',
        "data: [DONE]",
    ]
    rest, bill = (newline * 2).join(lines).encode(), Bill(streamed=True)
    for size in [*sizes, len(rest)]:
        bill.feed(rest[:size])
        rest = rest[size:]
    bill.finish()
    assert (bill.generation_id, bill.usage.cost, bill.failed) == ("gen-1", 0.25, False)


@given(
    st.integers(1, 30),
    st.integers(0, 60),
    st.lists(st.tuples(st.booleans(), st.integers(0, 20), st.integers(0, 3))),
)
def test_only_the_last_call_can_pass_the_budget(max_calls, budget, moves):
    meter, billed, open_calls = Meter(max_calls, budget), 0, []
    for starting, price, margin in moves:
        verdict = meter.judge()
        assert verdict is not Verdict.WAIT or open_calls
        if starting and verdict is Verdict.GO:
            assert billed < budget
            billed += price
            meter.open(price + margin)
            open_calls.append((price + margin, price))
        elif open_calls:
            meter.close(*open_calls.pop(margin % len(open_calls)))
        assert meter.calls <= max_calls
        assert len(open_calls) <= MAX_OPEN_CALLS


def test_a_cheap_call_does_not_open_the_way_for_many_dear_ones(rig):
    rig.begin(budget_usd=3)
    rig.account.model.play(Turn(cost=0.001), Turn(text="dear", cost=2, pause_s=0.05), forever=True)
    rig.http.post(PATH, json=HELLO)
    with ThreadPoolExecutor(8) as pool:
        statuses = pool.map(lambda _: rig.http.post(PATH, json=STREAM).status_code, range(8))
        assert sorted(statuses) == [200] * 2 + [402] * 6


def test_far_from_the_cap_calls_run_side_by_side(rig):
    rig.account.model.play("first", Turn(hold="all"), forever=True)
    rig.http.post(PATH, json=HELLO)
    with ThreadPoolExecutor(8) as pool:
        for _ in range(8):
            pool.submit(rig.http.post, PATH, json=STREAM | {"max_tokens": 16_384})
        try:
            until(lambda: len(rig.account.requests) == 9 and "all" in rig.account.holds)
        finally:
            rig.release("all")


def test_the_route_and_headers_are_the_daemons_whatever_the_request_says(rig):
    headers = {"Authorization": "Bearer mine", "X-OpenRouter-Cache": "true"}
    asked = HELLO | {"provider": {"only": ["groq"], "zdr": False}, "user": "bo"}
    assert rig.http.post(PATH, json=asked, headers=headers).json()["provider"] == "Anthropic"
    [seen] = rig.account.requests
    assert seen.body == HELLO | {"provider": PIN}
    assert seen.key_name == "ada"
    assert "x-openrouter-cache" not in seen.headers
    until(lambda: [call.cost_usd for call in rig.controller.spend()] == [rig.account.bill()["ada"]])


def test_a_stream_is_not_buffered_and_is_counted_after_its_caller_has_left(rig):
    rig.account.model.play(Turn(text="late", hold="slow", cost=0.5))
    with rig.http.stream("POST", PATH, json=STREAM) as response:
        assert next(response.iter_lines()) == ": OPENROUTER PROCESSING"
        [announced] = until(rig.controller.spend)
    assert announced.cost_usd is None
    assert announced.generation_id in rig.key.generations
    rig.release("slow")
    until(lambda: [call.cost_usd for call in rig.controller.spend()] == [0.5])


def test_a_call_that_outlasts_its_session_is_left_for_the_controller_to_settle(rig, monkeypatch):
    monkeypatch.setattr("agent_host.models.relay.CLOSING_GRACE_S", 0.05)
    rig.account.model.play(Turn(hold="never"))
    with rig.http.stream("POST", PATH, json=STREAM):
        rig.run(rig.relay.close())
    [call] = rig.controller.spend()
    assert (call.cost_usd, [call.generation_id]) == (None, list(rig.key.generations))


@pytest.mark.parametrize(
    ("limits", "served", "status", "cap"),
    [
        ({"steps": 5}, 10, 403, Outcome.OUT_OF_STEPS),
        ({"budget_usd": 1.1}, 5, 402, Outcome.OUT_OF_BUDGET),
    ],
)
def test_caps_hold_under_parallel_calls(rig, limits, served, status, cap):
    rig.begin(**limits)
    rig.account.model.play(Turn(text="again", cost=0.25, pause_s=0.01), forever=True)
    with ThreadPoolExecutor(20) as pool:
        statuses = pool.map(lambda _: rig.http.post(PATH, json=STREAM).status_code, range(40))
        assert sorted(statuses) == [200] * served + [status] * (40 - served)
    rig.run(rig.relay.close())
    assert rig.relay.cap is cap
    assert sum(call.cost_usd for call in rig.controller.spend()) == rig.account.bill()["ada"]


@pytest.mark.parametrize("status", [402, 403])
def test_a_spent_key_is_an_exhausted_budget(rig, status):
    rig.key.limit, rig.account.spent_key_status = 0, status
    assert rig.http.post(PATH, json=HELLO).status_code == 402
    assert (rig.relay.cap, rig.relay.provider_down) == (Outcome.OUT_OF_BUDGET, False)


@pytest.mark.parametrize("turn", [Turn(error=503), Turn(error=402), Turn(breaks=True)])
def test_an_outage_is_noticed_until_a_call_succeeds(rig, turn):
    rig.account.model.play(turn, "fine")
    rig.http.post(PATH, json=STREAM)
    until(lambda: rig.relay.provider_down)
    rig.http.post(PATH, json=STREAM)
    until(lambda: not rig.relay.provider_down)
    assert rig.relay.cap is None


def test_an_oversized_request_is_refused_unread(rig):
    with httpx.Client(base_url=rig.url, trust_env=False) as http:
        assert http.post(PATH, content=b" " * (MAX_REQUEST_BYTES + 1)).status_code == 413
    assert not rig.account.requests


def test_a_web_page_and_an_inactive_employee_are_refused(rig):
    assert rig.http.post(PATH, json=HELLO, headers={"Origin": "https://a.test"}).status_code == 403
    rig.host.assignment = None
    assert rig.http.post(PATH, json=HELLO).status_code == 403
    assert not rig.account.requests
