import threading
import time

import pytest
from hcloud import APIException
from hypothesis import given
from hypothesis import strategies as st

from fleet.cloud import actions, budget, resources
from fleet.cloud.errors import CloudBusy, CloudError, classify
from fleet.cloud.hetzner import Cloud
from fleet.settings import CloudSettings
from lab.simulated import simulated_cloud
from tests.fleet.harness import running_fleet


@given(st.lists(st.tuples(st.floats(0, 5), st.integers(1, 2000), st.booleans()), max_size=12))
def test_the_budget_never_outruns_hetzners_and_keeps_its_reserve(bursts):
    now = spent = 0
    pool = budget.Budget(lambda: now)
    for pause_s, requests, urgent in bursts:
        now += pause_s
        granted = sum(pool.take(urgent) == 0 for _ in range(requests))
        spent += granted
        assert spent <= budget.CAPACITY + now + 1e-6
        assert urgent or not granted or pool.left >= budget.RESERVE - 1e-6


def test_messages_of_the_cloud_never_carry_a_token():
    token = "a1" * 32
    for code in ("rate_limit_exceeded", "server_error", "forbidden"):
        error = APIException(code, f"limit reached for token {token[:32]}", None)
        assert token[:12] not in str(classify(error, "HCLOUD_TOKEN"))


def test_many_waiters_share_their_polls(monkeypatch):
    monkeypatch.setattr(actions, "FIRST_POLL_S", 0.05)
    polls, ready = [], threading.Event()

    def fetch(ids):
        polls.append(ids)
        return [{"id": each, "status": "success" if ready.is_set() else "running"} for each in ids]

    poller = actions.Actions(fetch, budget.Budget())
    waiters = [
        threading.Thread(target=poller.wait, args=[[{"id": n, "status": "running"}]])
        for n in range(100)
    ]
    for waiter in waiters:
        waiter.start()
    time.sleep(1)
    ready.set()
    for waiter in waiters:
        waiter.join()
    assert max(map(len, polls)) == actions.BATCH
    assert len(polls) < 100


def polls_until(done_s, thrifty):
    times = [0]
    while times[-1] < done_s:
        times.append(times[-1] + actions.poll_gap_s(times[-1], urgent=False, thrifty=thrifty))
    return times[1:]


@given(st.floats(1, 3600), st.floats(20, 60))
def test_an_action_is_seen_within_two_seconds_and_a_hire_polls_seven_times(action_s, create_s):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(actions, "FIRST_POLL_S", 0.25)
        assert polls_until(action_s, thrifty=False)[-1] - action_s <= 2
        # A hire makes five other requests at most.
        assert len(polls_until(create_s, thrifty=True)) <= 7


def test_a_new_computers_knock_ends_the_wait_for_its_creation(fleet, monkeypatch):
    fleet.add_customer()
    monkeypatch.setattr(actions, "FIRST_POLL_S", 3600)
    monkeypatch.setattr(actions, "MAX_THRIFTY_GAP_S", 3600)
    fleet.sim.cloud.faults.inject("slow-action", "create_server", seconds=0.5)
    assert fleet.hire()["connected"]


def test_polling_slows_down_when_the_budget_runs_low(monkeypatch):
    gaps, pool = [], budget.Budget()
    monkeypatch.setattr(actions, "poll_gap_s", lambda _, urgent, thrifty: gaps.append(thrifty) or 0)
    poller = actions.Actions(lambda ids: [{"id": 1, "status": "success"}], pool)
    for remaining, thrifty in ((3000, False), (1000, True)):
        pool.observe(remaining)
        poller.wait([{"id": 1, "status": "running"}])
        assert gaps[-1] is thrifty


def test_lists_are_paged_and_the_budget_follows_the_clouds_count(tmp_path):
    with simulated_cloud(tmp_path) as sim:
        sim.cloud.images.quota = 200
        for _ in range(120):
            sim.cloud.add_image({"many": "yes"})
        settings = CloudSettings(endpoint=sim.endpoint, patience_s=1)
        cloud, other = (Cloud(settings, "main", lambda _: sim.token) for _ in range(2))
        for _ in range(10):
            assert len(resources.labelled(other, "images", {"many": "yes"})) == 120
        cloud.get("images", sim.image_id)
        assert cloud.budget.left < budget.CAPACITY - 5

        sim.cloud.faults.inject("error", code="server_error", times=None)
        with pytest.raises(CloudBusy):
            resources.look_up(cloud, "images", sim.image_id)


def test_anothers_resource_of_the_same_name_is_not_adopted(tmp_path):
    with simulated_cloud(tmp_path) as sim:
        cloud = Cloud(CloudSettings(endpoint=sim.endpoint), "main", lambda _: sim.token)
        cloud.request("POST", "/networks", {"name": "taken", "ip_range": "10.9.0.0/24"})
        with pytest.raises(CloudError, match="not this fleet's"):
            resources.find_own(
                cloud, "networks", "taken", {"fleet/fleet": "a", "fleet/customer-id": "b"}
            )


def test_customers_are_spread_over_projects_each_with_its_own_token_and_budget(tmp_path):
    settings = {"cloud": {"projects": ["main", "second"]}}
    with simulated_cloud(tmp_path / "second") as second, running_fleet(tmp_path, settings) as fleet:
        project = fleet.controller.clouds["second"]
        # At Hetzner the token picks the project; here each project is a stand-in of its own.
        project.settings = project.settings.model_copy(update={"endpoint": second.endpoint})
        fleet.request("PUT", "/secrets/HCLOUD_TOKEN_SECOND", json={"value": second.token})
        assert [fleet.add_customer(name)["project"] for name in ("acme", "globex")] == [
            "main",
            "second",
        ]

        fleet.controller.clouds["main"].budget.observe(0)
        fleet.hire(customer="globex")
        assert (len(fleet.sim.cloud.servers), len(second.cloud.servers)) == (1, 2)
        fleet.controller.clouds["main"].budget.observe(budget.CAPACITY)
