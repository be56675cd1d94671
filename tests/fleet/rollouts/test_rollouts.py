"""The controller's side, against machines that speak the real link and report what a test says."""

import itertools
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import select

from core.clock import ManualClock
from core.link.updates import IN_DOUBT, Software, SystemUpdateFailed, UpdateProgress
from fleet.events.tables import StoredEvent
from fleet.machines.tables import Machine
from fleet.metrics import render_metrics
from fleet.rollouts.advancing import advance_latest
from fleet.rollouts.orders import software_for
from fleet.rollouts.tables import LastUpdate, Target
from fleet.store.facts import FROZEN, write_fact
from tests.fleet.harness import running_fleet, wait_until
from tests.updater.rig import KEY
from updater import authoring
from updater.download import download
from updater.manifest import Product
from updater.minisign import generate_key

STAFF = ("ada", "bob", "cy")
SOAK = timedelta(seconds=900)


class Scene:
    def __init__(self, api, clock, folder):
        self.api, self.clock, self.folder = api, clock, folder
        self.numbers = itertools.count(1)
        self.machines = {name: api.computer(name) for name in STAFF} | {"gateway": api.gateway()}

    def build(self, key=KEY):
        version = f"{next(self.numbers)}.0"
        payload = self.folder / f"payload-{version}"
        payload.mkdir()
        (payload / "version").write_text(version)
        payloads, now = dict.fromkeys(Product, payload), self.clock.now()
        authoring.build(self.folder / version, payloads, version=version, platform="any", now=now)
        authoring.sign(self.folder / version, key)
        return version, vars(authoring.read_signed(self.folder / version / "manifest.json"))

    def publish(self, key=KEY):
        version, signed = self.build(key)
        for product in self.api.post("/releases", **signed)["missing"]:
            content = (self.folder / version / f"{product}-{version}.tar.zst").read_bytes()
            self.api.request("PUT", f"/releases/{version}/archives/{product}", content=content)
        return version

    def start(self, **options):
        return self.api.post("/rollouts", version=self.publish(), **options)["version"]

    def row(self, db, name):
        return db.get(Machine, self.machines[name].bootstrap.machine_id)

    def section(self, name) -> Software:
        with self.api.controller.read() as db:
            return software_for(db, self.row(db, name))

    def ordered(self):
        advance_latest(self.api.controller)
        return {name for name in (*STAFF, "gateway") if self.section(name).install}

    def run(self, name, version):
        self.machines[name].link.version = version
        with self.api.controller.write() as db:
            self.row(db, name).version = version

    def report(self, name, version, step, more=""):
        note = f"note {next(self.numbers)}{more}"
        link = self.machines[name].link
        self.api.sim.loopback.run(
            link.report(UpdateProgress(version=version, step=step, note=note))
        )

        def heard():
            with self.api.controller.read() as db:
                return note in {
                    *db.scalars(select(LastUpdate.note)),
                    *db.scalars(select(Target.note)),
                }

        wait_until(heard)
        return note

    def install(self, name, version, *then):
        self.run(name, version)
        return [self.report(name, version, step) for step in ("on_trial", *then)][-1]

    def finish(self, version):
        while names := self.ordered():
            for name in names:
                self.install(name, version, "committed")

    def status(self):
        advance_latest(self.api.controller)
        return self.api.get("/rollouts/latest")

    def notices(self):
        with self.api.controller.read() as db:
            events = db.scalars(select(StoredEvent).filter_by(type="notice"))
            return [event.data["text"] for event in events]


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    folder, clock = tmp_path_factory.mktemp("rollouts"), ManualClock(datetime.now(UTC))
    settings = {"release_keys": [str(KEY.public)]}
    with running_fleet(folder, settings=settings, clock=clock, chores=False) as api:
        api.add_customer()
        for name in STAFF:
            api.hire(name)
        yield Scene(api, clock, folder)


def test_one_employee_first_then_the_rest_once_it_is_proven(scene):
    version = scene.start(first="bob")
    assert scene.ordered() == {"bob"}
    note = scene.install("bob", version)
    assert scene.ordered() == set()
    scene.clock.advance(SOAK)
    assert scene.ordered() == {"ada", "cy", "gateway"}
    scene.finish(version)
    assert scene.status()["state"] == "done"
    shown = scene.api.get("/employees/bob")
    assert (shown["software_version"], shown["last_update"]) == (version, note)

    assert b"\nfleet_release_expiry_timestamp_seconds " in render_metrics(scene.api.controller)

    scene.run("cy", "0.1.0")
    assert scene.section("cy").install.version == version, "a machine that is behind catches up"


def test_a_rollback_halts_until_resumed_and_that_machine_is_left_out(scene):
    version = scene.start()
    note = scene.report("ada", version, "rolled_back")
    assert scene.status().items() >= {"state": "halted", "reason": f"acme/ada: {note}"}.items()
    assert version not in {order.version for n in STAFF if (order := scene.section(n).install)}
    assert f"An update of ada's computer was rolled back: {note}" in scene.notices()
    assert any(note in trouble for trouble in scene.api.get("/status")["troubles"])
    assert "resume or undo" in scene.api.refusal("POST", "/rollouts", version=version)

    scene.run("cy", scene.machines["bob"].link.version)
    scene.api.post("/rollouts/latest/resume")
    assert scene.ordered() == {"bob"}
    scene.finish(version)
    assert scene.status()["counts"] == {"skipped": 1, "proven": 3}
    assert scene.section("ada").install is None
    scene.run("ada", version)


def test_a_machine_that_only_failed_gets_one_more_try(scene):
    version = scene.start()
    first = scene.section("ada").install.attempt
    scene.report("ada", version, "failed")
    scene.api.post("/rollouts/latest/resume")
    scene.install("bob", version, "committed")
    assert "ada" in scene.ordered()
    assert scene.section("ada").install.attempt != first
    scene.finish(version)


def test_pause_and_freeze_withdraw_orders(scene):
    version = scene.start()
    scene.api.post("/rollouts/latest/pause")
    assert scene.ordered() == set()
    scene.api.post("/rollouts/latest/resume")
    for frozen, ordered in [("now", set()), (None, {"ada"})]:
        with scene.api.controller.write() as db:
            write_fact(db, FROZEN, frozen)
        assert scene.ordered() == ordered
        assert scene.section("ada").system_updates == (not frozen)
    scene.finish(version)


def test_a_late_rollback_halts_a_finished_rollout_and_undo_reaches_all(scene):
    before = scene.machines["ada"].link.version
    version = scene.start()
    scene.finish(version)
    scene.report("gateway", version, "rolled_back")
    assert scene.status()["state"] == "halted"
    assert scene.api.post("/rollouts/latest/undo")["yet_to_go_back"] == 4
    for name in (*STAFF, "gateway"):
        assert scene.section(name).undo == version
        scene.run(name, before)
    assert scene.status()["yet_to_go_back"] == 0
    assert scene.ordered() == set()


def test_an_undo_still_reaches_a_machine_after_the_next_rollout_has_halted(scene):
    undone = scene.start()
    scene.finish(undone)
    scene.api.post("/rollouts/latest/undo")
    version = scene.start()
    assert (scene.section("ada").install.version, scene.section("ada").undo) == (version, None)
    scene.report("ada", version, "failed")
    assert scene.section("bob").undo == undone
    scene.api.post("/rollouts/latest/resume")
    scene.finish(version)


def test_one_employees_crashes_do_not_halt_it_but_everyones_do(scene):
    version = scene.start()
    for name in STAFF:
        assert scene.ordered() == {name}
        scene.install(name, version, "doubted")
    assert "first sessions keep failing" in scene.status()["reason"]
    scene.api.post("/rollouts/latest/resume")
    scene.finish(version)


def test_a_rollback_that_the_employee_may_have_caused_is_told_and_halts_nothing(scene):
    before, version = scene.machines["ada"].link.version, scene.start()
    scene.install("ada", version, "doubted")
    scene.run("ada", before)
    note = scene.report("ada", version, "rolled_back", IN_DOUBT)
    assert f"An update of ada's computer was rolled back: {note}" in scene.notices()
    assert scene.ordered() == {"bob"}
    scene.install("bob", version, "committed")
    assert scene.ordered() == {"cy", "gateway"}
    scene.finish(version)
    assert scene.status()["state"] == "done"


def test_a_release_that_is_only_doubted_goes_no_further(scene):
    before, version = scene.machines["bob"].link.version, scene.publish()
    scene.run("cy", version)
    scene.api.post("/rollouts", version=version)
    for name in ("ada", "bob"):
        assert name in scene.ordered()
        scene.install(name, version, "doubted")
    assert (scene.ordered(), scene.status()["state"]) == (set(), "running")
    for name in ("ada", "bob"):
        scene.run(name, before)
        scene.report(name, version, "rolled_back", IN_DOUBT)
    assert "no employee is left to prove it" in scene.status()["reason"]
    scene.finish(scene.start())


def test_doubts_halt_a_rollout_that_idle_machines_have_proven(scene):
    version = scene.start()
    scene.finish(version)
    for name in STAFF:
        assert scene.status()["state"] == "done"
        scene.report(name, version, "doubted")
    assert "first sessions keep failing" in scene.status()["reason"]
    scene.api.post("/rollouts/latest/resume")


def test_a_first_employee_that_finds_no_gap_gives_way(scene):
    version = scene.start()
    note = scene.report("ada", version, "waiting")
    assert scene.api.get("/employees/ada")["last_update"] != note
    scene.clock.advance(timedelta(hours=2))
    assert scene.ordered() == {"bob"}
    scene.finish(version)


def test_an_offline_machine_holds_up_only_the_end(scene, monkeypatch):
    away = scene.machines["ada"].bootstrap.machine_id
    with monkeypatch.context() as patch:
        patch.setattr(scene.api.controller.hub, "is_connected", lambda machine: machine != away)
        version = scene.start()
        scene.finish(version)
        assert scene.status()["counts"] == {"pending": 1, "proven": 3}
        assert scene.status()["state"] == "running"
    assert scene.ordered() == {"ada"}
    scene.finish(version)


def test_a_machine_that_falls_silent_on_trial_halts_it(scene, monkeypatch):
    version = scene.start()
    scene.install("ada", version)
    with monkeypatch.context() as patch:
        patch.setattr(scene.api.controller.hub, "silence_s", lambda _: 601)
        assert "acme/ada: it has been silent" in scene.status()["reason"]
    scene.api.post("/rollouts/latest/resume")
    scene.finish(version)


def test_a_paused_employees_computer_does_not_try_to_reach_debian(scene):
    scene.api.post("/employees/cy/pause")
    assert [scene.section(name).system_updates for name in ("cy", "gateway")] == [False, True]
    scene.api.post("/employees/cy/resume")
    assert scene.section("cy").system_updates


def test_a_failed_system_update_is_told(scene):
    scene.api.sim.loopback.run(scene.machines["cy"].link.report(SystemUpdateFailed(note="no apt")))
    wait_until(lambda: any(text.endswith("updates: no apt") for text in scene.notices()))


def test_publishing_refuses_what_machines_would(scene):
    api = scene.api
    assert "is not trusted" in api.refusal("POST", "/releases", **scene.build(generate_key())[1])
    version, signed = scene.build()
    api.post("/releases", **signed)
    assert "incomplete" in api.refusal("POST", "/rollouts", version=version)
    upload = api.http.put(f"/releases/{version}/archives/computer", content=b"other")
    assert "cut short" in upload.json()["error"]
    assert api.client_for("workspace", "acme").get("/releases").status_code == 403
    old = scene.publish()
    scene.finish(scene.start())
    assert "older than what every machine runs" in api.refusal("POST", "/rollouts", version=old)


def test_a_machine_downloads_what_was_published(scene):
    version = scene.publish()
    link, archive = scene.machines["ada"].link, next((scene.folder / version).glob("comp*"))
    sha256 = authoring.sign(scene.folder / version, KEY).products["computer"].sha256
    url = f"{scene.api.url}/machine/archives/{sha256}"
    assert b"".join(download(url, link.tls, link.http_headers(), 60)) == archive.read_bytes()
    assert scene.api.http.get(url).status_code == 401


def test_a_change_of_keys_reaches_machines_and_halts_what_the_revoked_key_signed(scene):
    spare = generate_key()

    def change(signer, trusted):
        scene.clock.advance(timedelta(seconds=1))
        folder = scene.folder / f"keys-{next(scene.numbers)}"
        authoring.write_key_change(folder, signer, [trusted.public], [], scene.clock.now())
        return vars(authoring.read_signed(folder / "keys.json"))

    scene.start()
    assert "is not trusted" in scene.api.refusal("POST", "/release-keys", **change(spare, spare))
    scene.api.post("/release-keys", **change(KEY, spare))
    assert len(scene.section("gateway").key_changes) == 1
    assert "has been revoked" in scene.status()["reason"]
    assert "never be trusted" in scene.api.refusal("POST", "/release-keys", **change(spare, KEY))
    assert scene.api.post("/rollouts", version=scene.publish(spare))["state"] == "running"
