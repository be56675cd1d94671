"""What each machine is told about its software."""

from collections.abc import Sequence

from core.link.bootstrap import MachineKind
from core.link.updates import Order, SignedText, Software
from fleet.employees.tables import Employee
from fleet.machines.tables import Duty, Machine
from fleet.releases.shelf import key_changes, objection
from fleet.releases.tables import Release
from fleet.rollouts.lookup import is_behind, rollouts_covering
from fleet.rollouts.settings import RolloutSettings
from fleet.rollouts.tables import Rollout, RolloutState, Stage, Target
from fleet.store.database import Transaction
from fleet.store.facts import is_frozen


def software_for(db: Transaction, machine: Machine) -> Software | None:
    if machine.kind is MachineKind.HELPER:
        return None
    settings = db.controller.settings.table(RolloutSettings)
    rollouts = rollouts_covering(db, machine.customer_id)
    may_change = machine.duty is not Duty.SPARE and not is_frozen(db)
    install = _order(db, machine, rollouts) if may_change else None
    # The gateway keeps a paused employee's computer from Debian's servers.
    online = machine.employee_id is None or db.get_one(Employee, machine.employee_id).active
    return Software(
        key_changes=key_changes(db),
        install=install,
        undo=None if install else _undo(machine, rollouts),
        chat_quiet_s=settings.chat_quiet_s,
        system_updates=settings.system_updates and may_change and online,
    )


def finished_rollouts(rollouts: Sequence[Rollout]) -> list[Rollout]:
    """Those whose release new machines come up to, unless a later one met trouble with it."""
    later: set[str] = set()
    finished = []
    for rollout in rollouts:
        if rollout.state is RolloutState.DONE and rollout.version not in later:
            finished.append(rollout)
        elif rollout.state in (RolloutState.UNDONE, RolloutState.HALTED):
            later.add(rollout.version)
    return finished


def _order(db: Transaction, machine: Machine, rollouts: Sequence[Rollout]) -> Order | None:
    if rollouts and rollouts[0].state is RolloutState.RUNNING:
        target = db.get(Target, (rollouts[0].id, machine.id))
        if target and target.stage in (Stage.ORDERED, Stage.WAITING):
            release = db.get_one(Release, rollouts[0].version)
            return _order_of(release, f"{target.rollout_id}/{target.attempt}")
    for rollout in finished_rollouts(rollouts):
        if not is_behind(db, machine.version, rollout.version):
            return None
        release = db.get_one(Release, rollout.version)
        if machine.kind in release.manifest.products:
            target = db.get(Target, (rollout.id, machine.id))
            excused = target is not None and target.stage is Stage.SKIPPED
            return None if excused or objection(db, release) else _order_of(release, "catch-up")
    return None


def _order_of(release: Release, attempt: str) -> Order:
    signed = SignedText(text=release.text, signature=release.signature)
    return Order(version=release.version, manifest=signed, attempt=attempt)


def _undo(machine: Machine, rollouts: Sequence[Rollout]) -> str | None:
    """An undo outlasts later rollouts, for the machine that has been busy or offline since."""
    states = (rollout.state for rollout in rollouts if rollout.version == machine.version)
    # A machine whose image brought this version has nothing to go back to.
    undone = next(states, None) is RolloutState.UNDONE and machine.version != machine.image_version
    return machine.version if undone else None
