"""Releases on real machines. The tests share two employees, and leave them on the image's version
until the last."""

import itertools
import shutil
from contextlib import contextmanager
from datetime import UTC, datetime

import pytest

from images.payload import RELEASE_PLATFORM, compiled_package, wheels
from lab.handle import wait_until
from lab.layout import CONTROLLER_ADDRESS
from updater import authoring
from updater.manifest import Product

AWAIT_SIGNAL = "import os, time\nwhile not os.path.exists('/run/go'): time.sleep(0.05)\n"
HANG = """
from updater.supervision import Supervisor
Supervisor.from_environment().take_over()
time.sleep(3600)
"""
NEWER_PART = """
from agent_host.host import Part
from core.link.messages import Report

class Novelty(Report):
    pass

async def start(host):
    await host.link.report(Novelty())

part = Part(start)
"""
SPEAKS = "from core.link import frames\nframes.body_of = lambda message: {}\n"

NO_NEW_LINK = f"""
table ip hold {{
    chain output {{
        type filter hook output priority -300
        ip daddr {CONTROLLER_ADDRESS} tcp flags syn reject with tcp reset
    }}
}}
"""
OUTAGE = {"when": "on trial", "turns": [{"error": 503}], "forever": True}

_versions = (f"0.2.{number}" for number in itertools.count())


class Office:
    def __init__(self, lab, first, second, folder):
        self.lab, self.folder = lab, folder
        self.customer, self.first, self.second = first.customer, first.name, second.name
        self.image_version = self.version_of(self.first)

    def version_of(self, employee):
        return self.lab.json("employee", "show", employee)["software_version"]

    def roll_out(self, release, version):
        self.lab.fleet(
            "release", "sign", release, "--key", self.lab.folder.release_key.with_suffix(".key")
        )
        self.lab.fleet("release", "publish", release)
        self.lab.fleet(
            *("rollout", "start", version, "--soak", 3600),
            *("--customer", self.customer, "--first", self.first),
        )

    def roll_out_changed(self, files, without=()):
        """Our daemon with some files replaced. To be quick, it borrows the image's wheels."""
        version = next(_versions)
        payload, release = self.folder / f"payload-{version}", self.folder / version
        shutil.copytree(compiled_package("agent_host"), payload / "agent_host")
        for name in (
            "core",
            "updater",
            "snapshots",
            "hermes",
            *(p.name for p in wheels("computer").iterdir()),
        ):
            (payload / name).symlink_to(f"../{self.image_version}/{name}")
        for name in without:
            shutil.rmtree(payload / "agent_host" / name)
        for name, text in files.items():
            (payload / "agent_host" / name).parent.mkdir(exist_ok=True)
            (payload / "agent_host" / name).write_text(text)
        authoring.build(
            release,
            {Product.COMPUTER: payload},
            version=version,
            platform=RELEASE_PLATFORM,
            now=datetime.now(UTC),
        )
        self.roll_out(release, version)
        return version

    def stages(self):
        machines = self.lab.json("rollout", "status")["machines"]
        return {each["name"].rpartition("/")[2]: each["stage"] for each in machines}

    def reach(self, employee, stage):
        wait_until(lambda: self.stages().get(employee) == stage, f"{employee} to be {stage}", 180)

    def undo(self, employee):
        self.lab.fleet("rollout", "undo", "--yes")
        self.reach(employee, "undone")
        assert self.version_of(employee) == self.image_version

    def assert_halted_at_the_first(self, why):
        status = self.lab.fleet("rollout", "status", "--wait", check=False)
        headline = status.stdout.splitlines()[0]
        assert f"halted: {self.customer}/{self.first}: " in headline
        assert why in headline
        assert self.stages() == {self.first: "rolled_back", self.second: "pending"}
        shown = self.lab.json("employee", "show", self.first)
        assert shown["software_version"] == self.image_version
        assert why in shown["last_update"]

    @contextmanager
    def without_the_controller(self):
        route = f"prohibit {CONTROLLER_ADDRESS}"
        self.lab.root("computer", self.first, f"ip route add {route} && touch /run/go")
        yield
        self.lab.root("computer", self.first, f"ip route del {route} && rm /run/go")

    def await_own_rollback(self, version):
        look = "cat /opt/fleet/computer/state.json"
        banned = f'"{version}": '
        wait_until(
            lambda: banned in self.lab.root("computer", self.first, look).stdout, "a rollback", 60
        )


@pytest.fixture(scope="module")
def office(lab, hire_for_module, tmp_path_factory):
    first = hire_for_module()
    second = hire_for_module(customer=first.customer)
    return Office(lab, first, second, tmp_path_factory.mktemp("releases"))


@pytest.mark.parametrize(
    ("broken", "why"),
    [
        ("__main__.py", "did not start (ModuleNotFoundError"),
        ("runners/hermes.py", "its agent does not load: ModuleNotFoundError"),
    ],
)
def test_a_release_that_does_not_start(office, broken, why):
    office.roll_out_changed({broken: "import missing"})
    office.assert_halted_at_the_first(why)


def test_a_release_that_hangs_with_the_controller_away(office):
    version = office.roll_out_changed({"__main__.py": AWAIT_SIGNAL + HANG})
    office.reach(office.first, "waiting")
    with office.without_the_controller():
        office.await_own_rollback(version)
    office.assert_halted_at_the_first("hung before it was ready")


def test_a_release_whose_first_session_crashes_then_resume_and_undo(lab, office):
    version = office.roll_out_changed({"runners/start.py": AWAIT_SIGNAL + "raise SystemExit(1)"})
    office.reach(office.first, "on_trial")
    with lab.start("session", "run", office.first, "--", "true") as session:
        runner = "pgrep -u employee -f agent_host.runners.start"
        wait_until(
            lambda: lab.root("computer", office.first, runner, check=False).stdout, "a runner"
        )
        with office.without_the_controller():
            office.await_own_rollback(version)
        assert session.wait(120) != 0
    office.assert_halted_at_the_first("crashed in its first session")

    lab.fleet("rollout", "resume")
    office.reach(office.second, "on_trial")
    assert office.stages()[office.first] == "skipped"
    office.undo(office.second)


def test_an_older_daemon_works_and_outside_failures_blame_no_release(lab, office):
    knows_less = SPEAKS.format("message.model_dump(mode='json', exclude_defaults=True)")
    office.roll_out_changed({"__init__.py": knows_less}, without=["watchers"])
    office.reach(office.first, "on_trial")
    lab.control.request("POST", "/services/openrouter/scripts", OUTAGE)
    ask = """curl -fsS "$OPENAI_BASE_URL/chat/completions" -H 'Content-Type: application/json' -d \
        '{"model": "'$OPENAI_MODEL'", "messages": [{"role": "user", "content": "on trial"}]}'"""
    lab.fleet("session", "run", office.first, "--", "sh", "-c", ask, check=False)
    assert lab.json("session", "list", office.first)[0]["outcome"] == "provider_outage"
    assert office.stages()[office.first] == "on_trial"
    lab.fleet("session", "run", office.first, "--", "sh", "-c", "kill -9 $PPID", check=False)
    office.reach(office.first, "doubted")
    office.reach(office.second, "on_trial")
    assert lab.fleet("session", "run", office.second, "--", "echo", "hi").stdout == "hi\n"
    office.undo(office.first)
    office.reach(office.second, "undone")


def test_a_newer_daemon_works(lab, office):
    knows_more = SPEAKS.format("message.model_dump(mode='json') | {'added_later': 1}")
    files = {"__init__.py": knows_more, "novelty/__init__.py": "", "novelty/wiring.py": NEWER_PART}
    office.roll_out_changed(files)
    office.reach(office.first, "on_trial")
    lab.fleet("rollout", "pause")
    assert lab.fleet("session", "run", office.first, "--", "echo", "hi").stdout == "hi\n"
    office.reach(office.first, "proven")
    assert office.stages()[office.second] == "pending"
    office.undo(office.first)


def test_a_good_release_reaches_one_then_all_and_interrupts_nothing(lab, office):
    first, second, release = office.first, office.second, office.folder / "good"
    lab.fleet("release", "build", release, "--version", "0.3.0")
    lab.fleet("site", "allow", second, "example.com", "example.org")
    # Each download is read only once the gateway has been updated.
    fetch = "curl -sS https://{}/bytes/50000000 | (head -c1 >{}; {}; wc -c)"
    held = "until [ -e go ]; do sleep 0.1; done"
    kept = lab.start("exec", second, "--", "sh", "-c", fetch.format("example.com", "a", held))
    cut = lab.start("exec", second, "--", "sh", "-c", fetch.format("example.org", "b", held))
    busy = lab.start("session", "run", first, "--", "sh", "-c", f"touch ~/began; cd; {held}")
    with kept, cut, busy:
        try:
            lab.exec(second, "until [ -s a -a -s b ]; do sleep 0.1; done")
            lab.exec(first, "until [ -e began ]; do sleep 0.1; done")
            office.roll_out(release, "0.3.0")
            office.reach(first, "waiting")
            assert office.version_of(first) == office.image_version

            # While the successor cannot link, the handover lasts, so a message can arrive in it.
            lab.root("computer", first, "nft -f -", stdin=NO_NEW_LINK)
            lab.exec(first, "touch go")
            assert busy.wait(60) == 0
            wait_until(lambda: not lab.json("employee", "show", first)["connected"], "the handover")
            assert set(office.stages().values()) == {"waiting", "pending"}
            with lab.start("message", first, "Are you there?", "--wait") as message:
                wait_until(
                    lambda: "Are you there?" in lab.fleet("session", "chat", first).stdout,
                    "the message",
                )
                lab.root("computer", first, "nft delete table ip hold")
                assert message.stdout.read().strip()
                assert message.wait() == 0
            assert office.version_of(first) == "0.3.0"

            wait_until(lambda: list(office.stages().values()).count("on_trial") == 2, "all", 180)
            assert office.version_of(second) == "0.3.0"
            lab.fleet("site", "remove", second, "example.org")
        finally:
            lab.exec(first, "touch go")
            lab.exec(second, "touch go")
        assert int(kept.stdout.read()) == 50_000_000 - 1
        assert int(cut.stdout.read()) < 50_000_000 - 1
    assert "Hello" in lab.exec(second, "curl -sS https://example.com").stdout
