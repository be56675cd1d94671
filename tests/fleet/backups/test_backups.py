import shutil
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest
from nacl.signing import SigningKey

from core.clock import ManualClock
from core.errors import Refusal
from fleet.access import vault
from fleet.backups.keys import read_secret_key, recipient
from fleet.backups.restoring import restore
from fleet.backups.taking import take_backup, take_if_due
from fleet.chores import run_once
from fleet.controller import Controller
from fleet.employees.tables import Employee
from fleet.events.publish import tell_manager
from fleet.initialise import initialise
from fleet.machines import wiring as machines
from fleet.machines.sweep import sweep
from fleet.metrics import render_metrics
from fleet.snapshots.reconciling import adopt_later_snapshots
from fleet.store.lease import Leader
from fleet.toml_file import TomlFile
from tests import postgres
from tests.fleet import harness
from tests.fleet.harness import running_fleet, wait_until
from tests.fleet.moves.workshop import Worker, install_daemon
from tests.fleet.rollouts.test_rollouts import STAFF, Scene
from tests.updater.rig import KEY


def notify(api):
    """Make an event, and return its cursor."""
    with api.controller.write() as db:
        tell_manager(db, db.query(Employee).filter_by(name="ada").one(), "test", "text")
    return api.get("/events")["cursor"]


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_an_old_backup_brings_the_fleet_back_and_deletes_nothing(tmp_path, monkeypatch, database):
    def new_url():
        return postgres.new_database() if database == "postgresql" else ""

    settings = {"database_url": new_url()} if database == "postgresql" else {}
    with running_fleet(tmp_path, settings=settings, chores=False) as api:
        api.add_customer()
        api.hire("ada")
        workspace = api.client_for("workspace", "acme")
        api.sim.allow_booting(False)
        hiring = api.post("/employees", name="bob", customer="acme")
        adding = api.post("/customers", name="globex")
        wait_until(lambda: len(api.sim.backend.machines) == 4)
        (tmp_path / "backup").write_bytes(api.http.get("/backup").content)
        api.sim.allow_booting(True)
        api.finish(hiring)
        api.finish(adding)
        bobs = api.get("/employees/bob")["computer"]["name"]
        unknown = api.hire("cy")["computer"]["name"]
        cursor, servers = notify(api), set(api.sim.backend.machines)

        restored = lose_the_host(api, monkeypatch, tmp_path / "backup", new_url())
        assert set(restored.dropped_operations) == {"employee.hire acme/bob", "customer.add globex"}
        assert api.get("/status")["frozen"]
        wait_until(lambda: api.get("/employees/ada")["connected"])
        api.post("/employees/ada/sites/allow", sites=["example.com"])
        assert notify(api) > cursor
        assert not any(chain["faults"] for chain in api.get("/journal/verify"))

        refusal = workspace.get("/employees").json()["error"]
        api.post(f"/tokens/{refusal.split()[-1].strip('`')}/confirm")
        assert workspace.get("/employees").is_success

        run_once(api.controller, *machines.subject.chores)
        assert any(unknown in trouble for trouble in api.get("/status")["troubles"])
        api.post("/unfreeze")
        sweep(api.controller)
        assert set(api.sim.backend.machines) == servers
        assert api.hire("bob")["computer"]["name"] == bobs
        api.finish(api.request("DELETE", "/customers/globex"))
        assert len(api.sim.backend.machines) == len(servers) - 1


def lose_the_host(api, monkeypatch, backup, database_url=""):
    """Bring a controller up from the backup alone."""
    key, outcome = read_secret_key(api.folder / "backup.key"), []

    def on_an_empty_host(folder, clock):
        shutil.rmtree(folder)
        outcome.append(restore(backup, key, folder, "olga", database_url))
        api.http.headers["Authorization"] = f"Bearer {outcome[0].token}"
        return Controller(folder, clock)

    monkeypatch.setattr(harness, "Controller", on_an_empty_host)
    api.restart()
    return outcome[0]


def test_the_work_of_those_who_moved_or_left_after_the_backup_is_salvaged(tmp_path, monkeypatch):
    with running_fleet(tmp_path, chores=False) as api:
        api.sim.backend.programs.append(install_daemon)
        api.add_customer()
        ada, bob, cy = (Worker(api) for _ in range(3))
        (tmp_path / "backup").write_bytes(api.http.get("/backup").content)
        ada.do("move")
        cy.do("offboard")
        bob.do("quarantine")
        clean = bob.computer.spec.id
        ada.write("later", b"written after the backup")
        latest, server = ada.folder(), ada.computer.spec.id
        lose_the_host(api, monkeypatch, tmp_path / "backup")

        assert "has no computer" in ada.refusal("move")
        assert "no computer of" in api.refusal("POST", f"{ada.path}/snapshots", server=clean)
        ada.do("snapshots", server=server)
        api.finish(api.post(f"/snapshots/{ada.snapshots()[0]['id']}/restore"))
        assert ada.folder() == latest
        assert server in api.sim.backend.machines
        known = ada.computer.spec.id
        assert "knows" in api.refusal("POST", f"{ada.path}/snapshots", server=known)

        for _ in range(2):
            adopt_later_snapshots(api.controller)
        assert (bob.purposes(), cy.purposes()) == (["evidence"], ["manual"])
        api.finish(api.post(f"/snapshots/{cy.snapshots()[0]['id']}/restore"))
        assert cy.folder() == cy.first_folder


def test_a_restored_controller_asks_for_its_release_and_orders_none_meanwhile(
    tmp_path, monkeypatch
):
    settings, clock = {"release_keys": [str(KEY.public)]}, ManualClock(datetime.now(UTC))
    with running_fleet(tmp_path, settings, clock=clock, chores=False) as api:
        api.add_customer()
        for name in STAFF:
            api.hire(name)
        scene = Scene(api, clock, tmp_path)
        scene.finish(version := scene.start())
        (tmp_path / "backup").write_bytes(api.http.get("/backup").content)
        lose_the_host(api, monkeypatch, tmp_path / "backup")
        api.post("/unfreeze")

        api.hire("dee")
        scene.machines["dee"] = api.computer("dee")
        assert scene.section("dee").install is None
        assert "run `fleet release publish` again" in str(api.get("/status")["troubles"])
        for product in api.get("/releases")[0]["missing"]:
            content = (tmp_path / version / f"{product}-{version}.tar.zst").read_bytes()
            api.request("PUT", f"/releases/{version}/archives/{product}", content=content)
        assert scene.section("dee").install.version == version


@pytest.fixture
def controller(tmp_path):
    given = TomlFile("test", "", {"backups": {"keep": 2}})
    secrets = {"HCLOUD_TOKEN": "t" * 64}
    initialise(tmp_path / "controller", given, "https://fleet.example.com", [], secrets, "olga")
    return Controller(tmp_path / "controller", ManualClock(datetime.now(UTC)))


def troubles(controller):
    with controller.read() as db:
        return [line for s in controller.subjects for find in s.troubles for line in find(db)]


def test_backups_are_made_on_schedule_and_missed_when_they_stop(controller):
    for _ in range(8):
        take_if_due(controller)
        controller.clock.advance(timedelta(hours=3))
    assert len(list((controller.folder / "backups").iterdir())) == 2
    assert not any("backup" in line for line in troubles(controller))
    controller.clock.advance(timedelta(hours=7))
    assert "no scheduled backup for 13 hours; the controller's log says why" in troubles(controller)
    assert b"\nfleet_backup_last_success_timestamp_seconds " in render_metrics(controller)


def test_a_backup_that_cannot_be_restored_leaves_nothing(controller, tmp_path):
    take_backup(controller, backup := tmp_path / "backup", "operator:olga")
    key, whole = read_secret_key(controller.folder / "backup.key"), backup.read_bytes()
    for content, opener, url, cause in [
        (whole, SigningKey.generate(), None, "made for another"),
        (whole[:-1], key, None, "damaged or cut short"),
        (whole[:200] + b"x" + whole[200:], key, None, "damaged or cut short"),
        (b"", key, None, "not a backup"),
        (whole, key, "nonsense", "not a database's URL"),
    ]:
        backup.write_bytes(content)
        with pytest.raises(Refusal, match=cause):
            restore(backup, opener, tmp_path / "new", "olga", url)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["backup", "controller"]
    with pytest.raises(Refusal, match="not empty"):
        restore(backup, key, controller.folder, "olga")


def test_a_new_backup_key_never_overwrites_the_old(controller, tmp_path):
    recipient(controller)
    with pytest.raises(Refusal, match="away first"):
        recipient(controller, renew=True)
    old = (controller.folder / "backup.key").rename(tmp_path / "old.key")
    recipient(controller, renew=True)
    take_backup(controller, backup := tmp_path / "backup", "operator:olga")
    with pytest.raises(Refusal, match="does not open"):
        restore(backup, read_secret_key(old), tmp_path / "new", "olga")
    restore(backup, read_secret_key(controller.folder / "backup.key"), tmp_path / "new", "olga")


def test_a_backup_moves_to_postgresql_but_never_over_a_fleet(controller, tmp_path):
    with controller.write() as db:
        db.add(Leader(id=1, seat="the lost host", term="term", beats=1))
    take_backup(controller, backup := tmp_path / "backup", "operator:olga")
    key, url = read_secret_key(controller.folder / "backup.key"), postgres.new_database()
    restore(backup, key, tmp_path / "new", "olga", url)
    restored = Controller(tmp_path / "new")
    assert restored.vault.require("HCLOUD_TOKEN") == "t" * 64
    with restored.read() as db:
        assert db.query(Leader).count() == 0
    with pytest.raises(Refusal, match="already holds a fleet"):
        restore(backup, key, tmp_path / "again", "olga", url)


@pytest.mark.parametrize("last_instant", range(4))
def test_the_master_key_rotates_and_a_crash_loses_nothing(controller, monkeypatch, last_instant):
    file, write = controller.folder / "master.key", vault.write_durably
    old, instants = file.read_text(), iter(range(4))

    def write_until_killed(path, text):
        if next(instants) == last_instant:
            raise KeyboardInterrupt
        write(path, text)
        if next(instants) == last_instant:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, suppress(KeyboardInterrupt):
        patch.setattr(vault, "write_durably", write_until_killed)
        controller.vault.rotate_master_key()
    assert Controller(controller.folder).vault.require("HCLOUD_TOKEN") == "t" * 64

    Controller(controller.folder).vault.rotate_master_key()
    assert Controller(controller.folder).vault.require("HCLOUD_TOKEN") == "t" * 64
    file.write_text(old)
    with pytest.raises(Refusal, match="not this database's master key"):
        Controller(controller.folder).vault.require("HCLOUD_TOKEN")
