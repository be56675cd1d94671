"""At each step of each kind of move a machine dies, or a disk is full.

Each fault has an employee of its own, which meets it one step later each time.
"""

from contextlib import ExitStack

import pytest

from fleet.machines import lifecycle
from fleet.machines.sweep import sweep
from fleet.moves.copies import delete_ended_copies
from fleet.moves.undoing import undo_abandoned
from fleet.operations import engine
from fleet.operations.tables import Operation
from tests.fleet.harness import wait_until
from tests.fleet.moves.workshop import Worker, each, full_disk, home_of

HANDING_OVER = "handing the new computer to the employee"
# How many steps each fault can strike, at least.
STEPS = {
    "move": {"helper": 4, "computer": 13, "disk": 10, "controller": 15},
    "back": {"computer": 7, "disk": 4},
    "restore": {"computer": 4, "disk": 2},
    "quarantine": {"computer": 4, "disk": 2, "controller": 12},
}


class Victim(Worker):
    """Its helper or new computer dies, its new disk is full, or a step and its undoing fail."""

    def __init__(self, api, kind, fault):
        super().__init__(api, name=f"{kind}-{fault}")
        self.kind, self.fault, self.struck, self.steps = kind, fault, [0], None
        if kind == "back":
            self.do("snapshots")

    def begin(self):
        if self.kind == "back":
            return self.api.post(f"/snapshots/{self.snapshots()[0]['id']}/restore")
        return self.start(self.kind)

    def before_step(self, text):
        self.steps.append(text)
        if text == "undoing":
            self.mounts.close()
            if self.fault == "controller":
                raise OSError("No space left on device")
        if self.has_struck or len(self.steps) <= self.struck[-1]:
            return
        machine = self.spare("helper" if self.fault == "helper" else "computer")
        possible = {"controller": True, "disk": machine and HANDING_OVER not in self.steps}
        if possible.get(self.fault, machine):
            self.has_struck = True
            self.struck.append(len(self.steps))
            self.strike(machine)

    def strike(self, machine):
        if self.fault == "controller":
            raise OSError("No space left on device")
        if self.fault == "disk":
            home_of(machine).mkdir(exist_ok=True)
            self.mounts.enter_context(full_disk(home_of(machine)))
        else:
            self.api.sim.kill(machine.spec.name)

    def meet_the_fault(self):
        """False once it has run out of steps."""
        self.first_computer, ways_back = self.computer, self.purposes().count("move")
        if self.kind == "restore":
            self.do("offboard")
        self.steps, self.has_struck = [], False
        with ExitStack() as self.mounts:
            operation = self.begin()
            self.ask()
            self.api.outcome(operation)
        self.steps = None
        replaced = self.recover()
        print(self.name, self.struck[-1], replaced)
        self.assert_tidy_and_working()
        assert (self.computer is not self.first_computer) == replaced
        assert self.folder() == ({} if self.kind == "quarantine" else self.first_folder)
        if self.kind == "move":
            assert self.purposes() == ["move"] * (ways_back + replaced)
            assert self.notices()[-1] == ("move.done" if replaced else "move.failed")
        return self.has_struck

    def recover(self):
        """The controller's chores, and what `fleet status` tells an operator to do."""
        if self.fault == "controller":
            undo_abandoned(self.api.controller)
            wait_until(
                lambda: f"/{self.name}'" not in str(self.api.get("/operations", unfinished=True))
            )
            sweep(self.api.controller)
            delete_ended_copies(self.api.controller)
        replaced = self.api.get(f"{self.path}/moves", limit=1)[0]["state"] == "done"
        if replaced and self.has_struck:
            assert self.fault != "disk"
            if self.fault == "computer":
                self.do("restart")
        elif not replaced and self.kind in ("quarantine", "restore"):
            return bool(self.api.finish(self.begin()))
        return replaced

    def meet_it_at_every_step(self):
        while self.meet_the_fault():
            pass
        assert len(self.struck) > STEPS[self.kind][self.fault], (self.name, self.struck)


@pytest.fixture(scope="module")
def api(open_workshop):
    with open_workshop({"snapshots": {"quota": 500}}) as opened:
        opened.sim.cloud.images.quota = 500
        opened.sim.cloud.rate_limit.limit = 10**6
        yield opened


@pytest.mark.parametrize("kind", STEPS)
def test_a_dead_machine_or_a_full_disk_at_every_step(api, monkeypatch, kind):
    victims = {f"acme/{kind}-{fault}": Victim(api, kind, fault) for fault in STEPS[kind]}
    show = engine.show_progress

    def show_after_the_fault(text):
        with api.controller.read() as db:
            target = db.query(Operation).filter_by(id=engine.operation_id()).one().target
        if victims[target].steps is not None:
            victims[target].before_step(text)
        show(text)

    monkeypatch.setattr(engine, "show_progress", show_after_the_fault)
    monkeypatch.setattr(lifecycle, "POWER_CHECK_S", 0.2)
    each(Victim.meet_it_at_every_step, victims.values())
