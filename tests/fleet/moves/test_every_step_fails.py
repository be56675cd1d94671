"""Each step of each kind of move meets a killed controller, a cloud error and a lost reply.

Every case has an employee of its own, so that many can run at once and share one `kill -9`.
"""

import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import pytest

from lab.simulated import simulated_cloud
from tests.fleet.harness import Api, make_folder, wait_until
from tests.fleet.moves.workshop import PRIVATE, Worker, each, install_daemon
from tests.fleet.work.office import openrouter

# How many steps each kind has, and how many writes it sends to the cloud, at least.
SIZES = {
    "move": (15, 6),
    "back": (9, 4),
    "quarantine": (12, 4),
    "offboard": (5, 3),
    "restore": (6, 1),
}


class Process:
    def __init__(self, api):
        self.api = api
        self.start()

    def start(self):
        command = [sys.executable, "-m", "tests.fleet.moves.sabotaged", self.api.folder]
        self.child = subprocess.Popen(command, cwd=Path(__file__).parents[3])
        wait_until(self._answers)

    def _answers(self):
        with suppress(httpx.TransportError):
            return self.api.http.get(f"{self.api.url}/healthz").is_success

    def kill(self):
        self.child.kill()
        self.child.wait()


@pytest.fixture
def controller():
    with ExitStack() as stack:
        # In memory: each restored folder and each stored step waits for its disk.
        root = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/dev/shm")))
        sim = stack.enter_context(simulated_cloud(root / "cloud", action_s=0))
        sim.backend.programs.append(install_daemon)
        sim.cloud.images.quota = 500
        sim.cloud.rate_limit.limit = 10**6
        _, settings, secrets = stack.enter_context(openrouter())
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        folder = root / "controller"
        settings |= {"snapshots": {"quota": 500}}
        api = Api(folder, *make_folder(folder, sim, port, settings, secrets), sim)
        stack.enter_context(api.http)
        (folder / "plans").mkdir()
        (folder / "traces").mkdir()
        process = Process(api)
        stack.callback(process.kill)
        yield process


class Case(Worker):
    def __init__(self, api, kind, fault, number):
        super().__init__(api, customer=kind, name=f"{kind}-{fault}-{number}")
        self.kind, self.fault, self.number = kind, fault, number
        if kind == "back":
            self.do("snapshots")
            self.write("later", b"written after the snapshot")
        self.folder_before = self.folder()
        if kind == "restore":
            self.do("offboard")

    def begin(self):
        if self.kind == "back":
            return self.api.post(f"/snapshots/{self.snapshots()[0]['id']}/restore")
        return self.start(self.kind)

    def run_into_the_fault(self):
        plan = self.api.folder / "plans" / self.name
        plan.write_text(f"{self.fault} {self.number}")
        self.operation = self.begin()
        self.ask()
        if self.fault == "kill":
            wait_until(lambda: self.count("stopped"), 120)
        else:
            self.api.outcome(self.operation)
        plan.unlink()

    def count(self, word):
        trace = self.api.folder / "traces" / self.name
        return trace.read_text().split().count(word) if trace.exists() else 0

    def recover_and_check(self):
        done = self.api.outcome(self.operation)["state"] == "done"
        assert done or self.fault == "refuse", self.name
        if self.kind == "offboard":
            wait_until(lambda: not self.in_cloud("servers"))
            wait_until(lambda: self.api.http.post(f"{self.path}/restore").is_success)
            wait_until(lambda: self.show()["status"] == "active")
        elif not done and self.kind in ("quarantine", "restore"):
            self.api.finish(self.begin())
        self.done = done

    def check(self):
        self.assert_tidy_and_working()
        undone = not self.done and self.kind in ("move", "back")
        assert (self.computer is self.first_computer) == undone
        expected = {"back": self.first_folder, "quarantine": {}}.get(self.kind, self.folder_before)
        assert self.folder() == (self.folder_before if undone else expected)
        purposes = {
            "move": ["move"] * self.done,
            "back": ["manual"] + ["replaced"] * self.done,
            "quarantine": ["evidence"],
        }
        assert self.purposes() == purposes.get(self.kind, ["offboarding"])
        if self.kind == "move":
            assert self.notices() == ["move.done" if self.done else "move.failed"]


@pytest.mark.parametrize("kinds", ["move", "back restore", "quarantine offboard"])
def test_every_step_of_every_kind_of_move_can_fail(controller, kinds):
    api = controller.api
    each(api.add_customer, kinds.split())
    # With its replies lost, an operation still makes each write once; that gives their number.
    rehearsals = each(lambda kind: Case(api, kind, "lose", 0), kinds.split())
    each(Case.run_into_the_fault, rehearsals)
    plans = [
        (rehearsal.kind, fault, number)
        for rehearsal in rehearsals
        for fault, word in (("kill", "step"), ("refuse", "write"))
        for number in range(1, rehearsal.count(word) + 1)
    ]
    for kind in kinds.split():
        steps, writes = SIZES[kind]
        assert {(kind, "kill", steps), (kind, "refuse", writes)} <= set(plans)
    cases = each(lambda plan: Case(api, *plan), plans)
    each(Case.run_into_the_fault, cases)

    controller.kill()
    stored = [path.read_bytes() for path in api.folder.rglob("*") if path.is_file()]
    assert bool(list(api.folder.glob("files/copies/*"))) == (kinds == "move")
    assert not any(PRIVATE in content for content in stored)
    controller.start()

    each(Case.recover_and_check, rehearsals + cases)
    for case in rehearsals + cases:
        print("checking", case.name)
        case.check()
    assert not all(case.done for case in cases)
