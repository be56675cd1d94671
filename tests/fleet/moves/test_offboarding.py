"""Offboarding and what follows it, and how long snapshots are kept."""

from datetime import timedelta

import pytest

from fleet.access.tables import Token
from fleet.offboarding import handover
from fleet.offboarding.expiry import follow_up
from fleet.snapshots.expiry import delete_expired
from tests.fleet.harness import wait_until
from tests.fleet.moves.workshop import DELIVERING, Worker


@pytest.fixture(scope="module")
def api(open_workshop):
    with open_workshop() as opened:
        yield opened


def let_pass(api, **span):
    # The operator's token would expire first.
    with api.controller.write() as db:
        for token in db.query(Token):
            token.expires_at += timedelta(**span)
    api.controller.clock.advance(timedelta(**span))
    for chore in (delete_expired, follow_up, delete_expired):
        chore(api.controller)


def test_restore_brings_the_employee_back_with_its_messages(api):
    ada = Worker(api)
    ada.do("offboard")
    assert ada.in_cloud("servers") == []
    assert "reserved" in api.refusal("POST", "/employees", name=ada.name, customer="acme")
    ada.ask()
    let_pass(api, days=30, seconds=-1)
    ada.do("restore")
    assert ada.folder() == ada.first_folder
    ada.assert_tidy_and_working()


def test_name_snapshots_record_and_handover_each_go_on_time(api):
    ada = Worker(api)
    ada.do("snapshots")
    ada.do("offboard")
    let_pass(api, days=30)
    assert ada.in_cloud("images") == []
    assert "cannot be restored" in api.refusal("POST", f"/employees/{ada.id}/restore")
    assert api.hire(ada.name)["id"] != ada.id
    let_pass(api, days=60)
    assert "no employee" in api.refusal("GET", f"/employees/{ada.id}")
    let_pass(api, days=275, seconds=-1)
    assert api.get("/handovers", name=ada.name)
    let_pass(api, seconds=1)
    assert api.get("/handovers", name=ada.name) == []


def test_one_hire_of_the_same_role_continues_from_a_handover(api):
    ada = Worker(api, role="developer")
    api.request("PUT", f"{ada.path}/memory", json={"text": "Deploys are on Tuesdays."})
    skill = {"files": {"SKILL.md": "Run make."}, "read_only": False}
    api.request("PUT", f"{ada.path}/skills/build", json=skill)
    ada.start("routines", title="Standup", brief="Report.", days="mon", time="09:00")
    ada.do("offboard")
    terms = {"name": "heir", "customer": "acme", "continue_from": ada.name.upper()}
    assert "same role" in api.refusal("POST", "/employees", **terms)

    terms["role"] = "developer"
    api.sim.cloud.faults.inject("quota", "create_server")
    assert api.outcome(api.post("/employees", **terms))["state"] == "failed"
    api.finish(api.post("/employees", **terms))
    assert "Tuesdays" in api.get("/employees/heir/memory")["text"]
    skills = {skill["name"]: skill for skill in api.get("/employees/heir/skills")}
    assert {name: each["read_only"] for name, each in skills.items()} == {
        "build": False,
        "handover": True,
    }
    assert "- Standup" in api.get("/handovers", name=ada.name)[0]["text"]
    assert api.get("/employees/heir/routines") == []
    assert "already continued" in api.refusal("POST", "/employees", **terms | {"name": "other"})


def test_a_failed_handover_blocks_nothing(api, monkeypatch):
    ada = Worker(api)
    monkeypatch.setattr(handover, "gather", lambda *_: 1 / 0)
    ada.do("offboard")
    assert (ada.in_cloud("servers"), ada.purposes()) == ([], ["offboarding"])


def test_the_computer_stays_until_its_snapshot_exists(api):
    ada = Worker(api)
    api.sim.cloud.faults.inject("quota", "create_image")
    assert api.outcome(ada.start("offboard"))["state"] == "failed"
    assert len(ada.in_cloud("servers")) == 1
    assert "unfinished" in ada.refusal("restore")
    follow_up(api.controller)
    wait_until(lambda: not ada.in_cloud("servers"))
    assert ada.purposes() == ["offboarding"]


def test_a_way_back_goes_after_a_week_unless_it_is_the_only_copy(api):
    ada, bob = Worker(api), Worker(api)
    ada.do("snapshots")
    for worker in (ada, bob):
        worker.do("move")
    api.sim.kill(bob.computer.spec.name)
    wait_until(lambda: not bob.show()["connected"])
    let_pass(api, days=7, seconds=-1)
    assert ada.purposes() == ["manual", "move"]
    let_pass(api, seconds=1)
    assert (ada.purposes(), len(ada.in_cloud("images"))) == (["manual"], 1)
    assert "only copy" in api.refusal("DELETE", f"/snapshots/{bob.snapshots()[0]['id']}")
    bob.do("move-back")
    assert bob.folder() == bob.first_folder
    api.finish(api.request("DELETE", f"/snapshots/{ada.snapshots()[0]['id']}"))
    assert ada.in_cloud("images") == []


def test_an_earlier_snapshot_stands_in_when_the_last_disk_was_lost(api):
    ada = Worker(api)
    ada.do("move")
    ada.lose_server(ada.computer)
    ada.do("offboard")
    let_pass(api, days=29)
    assert "no snapshot of" in ada.refusal("restore")
    api.finish(api.post(f"/snapshots/{ada.snapshots()[0]['id']}/restore"))
    assert ada.folder() == ada.first_folder
    ada.assert_tidy_and_working()


def test_a_deleted_customer_leaves_no_snapshot_handover_or_copy(api, before_step):
    api.add_customer("globex")
    leaver, suspect, mover = (Worker(api, "globex") for _ in range(3))
    leaver.do("offboard")
    suspect.do("quarantine")
    deletions = []
    before_step(DELIVERING, lambda: deletions.append(api.request("DELETE", "/customers/globex")))
    assert api.outcome(mover.start("move"))["state"] == "cancelled"
    api.finish(deletions[0])
    for worker in (leaver, suspect, mover):
        assert worker.in_cloud("servers") == worker.in_cloud("images") == []
    assert api.get("/handovers", name=leaver.name) == []
    assert not list(api.folder.glob("files/copies/*"))
