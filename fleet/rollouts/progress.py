"""What machines report of their updates, and who hears of it."""

from sqlalchemy import select

from core.link.bootstrap import MachineKind
from core.link.updates import Step, SystemUpdateFailed, UpdateProgress
from fleet.employees.tables import Employee, EmployeeState
from fleet.events.publish import tell_manager
from fleet.journal.chain import record
from fleet.machines.lookup import push_state
from fleet.machines.tables import Machine
from fleet.releases.shelf import push_to_all
from fleet.rollouts.lookup import ROLLOUTS_TOPIC, add_targets, latest_rollout, targets_of
from fleet.rollouts.tables import LastUpdate, Rollout, RolloutState, Stage, Target
from fleet.store.database import Transaction

STAGE_AFTER = {
    Step.WAITING: Stage.WAITING,
    Step.ON_TRIAL: Stage.ON_TRIAL,
    Step.COMMITTED: Stage.PROVEN,
    Step.FAILED: Stage.FAILED,
    Step.ROLLED_BACK: Stage.ROLLED_BACK,
    Step.UNDONE: Stage.UNDONE,
}
FAILURES = (Step.FAILED, Step.ROLLED_BACK)
# One employee can crash its own sessions; this many, against fewer proofs, point at the release.
MAX_DOUBTED = 3


def hear_progress(db: Transaction, machine: Machine, report: UpdateProgress) -> None:
    last = db.get(LastUpdate, machine.id)
    # A machine repeats a rollback whenever it is offered that version again.
    repeated = last and (last.version, last.step, report.step) == (
        report.version,
        Step.ROLLED_BACK,
        Step.ROLLED_BACK,
    )
    if not repeated and report.step is not Step.WAITING:
        db.merge(LastUpdate(machine_id=machine.id, at=db.now, **dict(report)))
        action = f"update.{report.step.replace('_', '-')}"
        record(db, f"machine:{machine.id}", action, machine.customer_id, report.version)
        if report.step in FAILURES:
            tell_managers(db, machine.customer_id, machine.employee_id, report.step, report.note)
    rollout = latest_rollout(db)
    if rollout and rollout.version == report.version and rollout.covers(machine.customer_id):
        _follow(db, rollout, machine, report)


def hear_system_failure(db: Transaction, machine: Machine, report: SystemUpdateFailed) -> None:
    record(db, f"machine:{machine.id}", "update.system-failed", machine.customer_id, machine.name)
    note = f"the system's security updates: {report.note}"
    tell_managers(db, machine.customer_id, machine.employee_id, Step.FAILED, note)


def halt(db: Transaction, rollout: Rollout, reason: str) -> None:
    if rollout.state in (RolloutState.RUNNING, RolloutState.PAUSED, RolloutState.DONE):
        rollout.state, rollout.reason = RolloutState.HALTED, reason
        record(db, "controller", "rollout.halt", None, rollout.version)
        push_to_all(db, rollout.customer_id)


def tell_managers(
    db: Transaction, customer_id: str, employee_id: str | None, step: Step, note: str
) -> None:
    """A gateway has no manager of its own, so each of its customer's hears of it once."""
    staff = select(Employee).filter_by(customer_id=customer_id, state=EmployeeState.EMPLOYED)
    concerned = db.scalars(staff.filter_by(id=employee_id) if employee_id else staff)
    verb = "was rolled back" if step is Step.ROLLED_BACK else "failed"
    for employee in {each.manager: each for each in concerned}.values():
        whose = f"{employee.name}'s computer" if employee_id else "the gateway"
        tell_manager(db, employee, f"update_{step}", f"An update of {whose} {verb}: {note}")


def _follow(db: Transaction, rollout: Rollout, machine: Machine, report: UpdateProgress) -> None:
    target = db.get(Target, (rollout.id, machine.id))
    if target is None:
        # Only a machine that catches up after the end is updated without being a target.
        if rollout.state is not RolloutState.DONE or report.step not in (*FAILURES, Step.DOUBTED):
            return
        (target,) = add_targets(db, rollout, [machine])
    if (
        target.stage is Stage.SKIPPED
        and report.step is Step.ROLLED_BACK
        and target.note == report.note
    ):
        return
    if report.step is Step.WAITING and target.stage is not Stage.ORDERED:
        return
    stage = Stage.DOUBTED if report.in_doubt else STAGE_AFTER[report.step]
    target.move_to(stage, db.now, report.note)
    if stage is Stage.DOUBTED:
        _weigh_doubts(db, rollout)
    elif report.step in FAILURES:
        halt(db, rollout, f"{target.name}: {report.note}")
    push_state(db, machine.id)
    db.announce(ROLLOUTS_TOPIC)


def _weigh_doubts(db: Transaction, rollout: Rollout) -> None:
    doubted = [target.name for target in targets_of(db, rollout, Stage.DOUBTED)]
    proven = [t for t in targets_of(db, rollout, Stage.PROVEN) if t.kind is MachineKind.COMPUTER]
    if len(doubted) >= MAX_DOUBTED and len(doubted) > len(proven):
        halt(db, rollout, f"first sessions keep failing: {', '.join(doubted[:5])}")
