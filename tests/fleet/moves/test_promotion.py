"""Promoting an image: stages, windows, quotas and failures."""

from datetime import datetime, timedelta

import pytest

from fleet.images import standing
from fleet.images.promotion import advance
from fleet.machines import lifecycle
from fleet.snapshots.expiry import delete_expired
from tests.fleet.harness import wait_until
from tests.fleet.moves.workshop import Worker

NIGHTS = {"shifts": ["daily 01:00-02:00"]}


@pytest.fixture
def api(open_workshop):
    # Of the six, two are images and one is the reserve.
    with open_workshop({"snapshots": {"quota": 6, "reserve": 1}}) as opened:
        yield opened


def promote(api):
    api.sim.cloud.add_image({"fleet/image": "two"})
    return api.post("/images/two/promote")


def settle(api, **span):
    """Let time pass, and then every move that can start, start and end."""
    api.controller.clock.advance(timedelta(**span))
    delete_expired(api.controller)
    for _ in range(3):
        advance(api.controller)
        wait_until(lambda: not api.get("/operations", unfinished=True))
    return api.get("/promotion")


def versions(workers):
    return [worker.show()["computer"]["image_version"] for worker in workers]


def test_stages_windows_and_the_snapshot_quota(api):
    day_worker = Worker(api, shifts=["daily 09:00-17:00"])
    others = [Worker(api, **NIGHTS) for _ in range(4)]
    promote(api)
    status = settle(api)
    assert versions(others).count("two") == 1
    assert status["counts"] == {"under way": 1, "waiting": 4}
    assert "window opens at 2027-03-15 17:00" in str(status["employees"])

    first = others[versions(others).index("two")]
    first.await_answer(first.ask())
    status = settle(api)
    assert versions([day_worker, *others]).count("two") == 3
    assert versions([day_worker]) == ["0.1.0"]
    assert "snapshot quota is spent (5 of 6" in status["why"]
    promised = datetime.fromisoformat(status["finishes_at"])
    assert timedelta(days=7) < promised - api.controller.clock.now() < timedelta(days=7, hours=7)
    assert "quota is spent" in first.refusal("snapshots")
    assert api.hire("newcomer")["computer"]["image_version"] == "two"
    api.finish(api.post("/employees/newcomer/offboard"))

    assert settle(api, days=7, seconds=-1)["counts"] == {"moved": 3, "waiting": 2}
    assert settle(api, seconds=1)["counts"] == {"moved": 3, "under way": 1, "waiting": 1}
    assert settle(api, hours=5)["counts"] == {"moved": 4, "under way": 1}
    assert settle(api, hours=1)["state"] == "done"
    assert api.controller.clock.now() <= promised
    assert all(worker.folder() == worker.first_folder for worker in (day_worker, *others))


def test_a_full_network_waits_a_failure_halts_and_a_call_off_is_retried(api, monkeypatch):
    ada = Worker(api, **NIGHTS)
    with monkeypatch.context() as patch:
        for module in (standing, lifecycle):
            patch.setattr(module, "PLACES_FOR_COMPUTERS", 2)
        promote(api)
        status = settle(api)
        assert "network is full" in status["why"]
        assert (status["state"], status["finishes_at"]) == ("running", None)
        api.post("/promotion/pause")
    assert settle(api)["counts"] == {"waiting": 1}

    api.sim.cloud.faults.inject("quota", "create_server")
    api.post("/promotion/resume")
    assert "to be tried again at 2027-03-15 12:30" in settle(api)["why"]

    api.sim.cloud.faults.inject("error", "create_image", code="forbidden")
    status = settle(api, minutes=30)
    assert (status["state"], versions([ada])) == ("halted", ["0.1.0"])
    assert f"{ada.name}: its move failed" in status["why"]
    assert settle(api, hours=2)["state"] == "halted"

    api.post("/promotion/resume")
    assert settle(api)["counts"] == {"under way": 1}
    ada.do("move-back")
    assert "taken back" in settle(api)["why"]
    api.post("/promotion/resume")
    assert (settle(api)["state"], versions([ada])) == ("done", ["0.1.0"])
