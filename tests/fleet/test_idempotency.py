from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from uuid import uuid4

import pytest

from core.clock import ManualClock
from fleet.idempotency.attempts import Attempt, forget_old_keys
from tests.fleet.harness import running_fleet, wait_until
from tests.fleet.stored import everything_stored


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    clock = ManualClock(datetime.now(UTC))
    with running_fleet(tmp_path_factory.mktemp("keys"), clock=clock, chores=False) as api:
        yield api


@pytest.fixture
def key():
    return uuid4().hex[:20]


def issue(client, key, **changes):
    """Issuing a token is a write that succeeds any number of times, and replies with a secret."""
    body = {"name": key[:20], "scope": "read-only"} | changes
    return client.post("/tokens", json=body, headers={"Idempotency-Key": key})


def issued(api, key):
    return sum(token["name"] == key for token in api.get("/tokens"))


def test_a_repeat_gets_the_first_reply_and_does_nothing(api, key):
    first, second = issue(api.http, key), issue(api.http, key)
    assert first.is_success
    assert (second.status_code, second.content) == (first.status_code, first.content)
    assert "Idempotency-Outcome" not in first.headers
    assert second.headers["Idempotency-Outcome"] == "replayed"
    assert issued(api, key) == 1
    stored = everything_stored(api)
    assert first.json()["token"] not in stored


def test_repeats_at_the_same_instant_act_once(api, key):
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda _: issue(api.http, key), range(8)))
    assert len({reply.json()["token"] for reply in replies}) == issued(api, key) == 1


def test_a_repeat_that_another_replica_let_through_is_rolled_back(api, key, monkeypatch):
    issue(api.http, key)
    monkeypatch.setattr(Attempt, "earlier", lambda _: None)
    assert issue(api.http, key).status_code == 503
    assert issued(api, key) == 1


def test_a_key_belongs_to_one_request(api, key):
    issue(api.http, key)
    assert issue(api.http, key, days=2).status_code == 422
    headers = {"Idempotency-Key": key}
    assert api.http.post("/customers", json={"name": "x"}, headers=headers).status_code == 422
    assert issued(api, key) == 1


def test_a_crash_after_the_write_never_repeats_it(api, key, monkeypatch):
    died = []
    monkeypatch.setattr(Attempt, "remember", lambda *_: died.append(True))
    issue(api.http, key)
    wait_until(lambda: died)
    repeat = issue(api.http, key)
    assert (repeat.status_code, repeat.headers["Idempotency-Outcome"]) == (409, "reply-lost")
    assert issue(api.http, key, days=2).status_code == 422
    assert issued(api, key) == 1


def test_a_crash_before_the_write_commits_leaves_the_key_free(api, key, monkeypatch):
    claim = Attempt.claim

    def claim_then_die(attempt, db):
        claim(attempt, db)
        db.flush()
        raise RuntimeError("power cut")

    with monkeypatch.context() as patch, api.client(api.token) as doomed:
        patch.setattr(Attempt, "claim", claim_then_die)
        assert issue(doomed, key).status_code == 500
    assert issue(api.http, key).is_success
    assert issued(api, key) == 1


def test_a_refusal_leaves_the_key_free(api, key):
    assert issue(api.http, key, scope="workspace").status_code == 400
    assert issue(api.http, key).is_success


def test_a_reply_is_repeated_only_to_the_token_that_got_it_while_that_is_valid(api, key):
    other = api.post("/tokens", name="other", scope="operator")
    with api.client(other["token"]) as client:
        assert issue(client, key).json()["token"] != issue(api.http, key).json()["token"]
        api.request("DELETE", f"/tokens/{other['id']}")
        assert issue(client, key).status_code == 401


def test_a_repeated_long_operation_is_the_same_operation(api, key):
    def add():
        return api.http.post("/customers", json={"name": "acme"}, headers={"Idempotency-Key": key})

    operation = api.finish(add().json())
    assert add().json()["id"] == operation["id"]


@pytest.mark.parametrize("malformed", ["", "k" * 256])
def test_a_malformed_key_is_refused(api, malformed):
    assert "Idempotency-Key" in issue(api.http, malformed).json()["error"]


def test_keys_are_kept_for_a_day(api, key):
    issue(api.http, key)
    issue(api.http, key)
    for hours, count in [(23, 1), (2, 2)]:
        api.controller.clock.advance(timedelta(hours=hours))
        forget_old_keys(api.controller)
        issue(api.http, key)
        assert issued(api, key) == count
