"""Quarantine: a computer that may be compromised is cut off at once, and replaced by a clean one.

If it stops halfway, the computer stays revoked and off, and quarantining again finishes the job.
"""

from contextlib import suppress

from sqlalchemy import select

from core.link.bootstrap import MachineKind
from fleet.cloud import power
from fleet.cloud.errors import CloudNotFound
from fleet.controller import Controller
from fleet.employees.tables import Employee, EmployeeState
from fleet.errors import Conflict
from fleet.machines.lifecycle import await_link, plan_machine, retire_machine, revoke, start_server
from fleet.machines.tables import Machine
from fleet.moves.computers import check_health, server_of
from fleet.moves.copies import find_move
from fleet.moves.lookup import disk_holder
from fleet.moves.replacing import begin, hand_over, settle
from fleet.moves.tables import Move, MoveKind, MoveState
from fleet.moves.undoing import undone_on_failure
from fleet.operations.engine import cancellable, operation, step, unfinished_in
from fleet.operations.lanes import employee_lane
from fleet.operations.tables import Operation
from fleet.signals import EmployeeKeysRevoked
from fleet.snapshots.quota import plan_snapshot
from fleet.snapshots.taking import take_snapshot
from fleet.store.database import Transaction
from fleet.work.legacy import hold_for_review
from snapshots.retention import Purpose


def accept_quarantine(db: Transaction, actor: str, employee: Employee) -> Operation:
    """Does the urgent part, whatever else is under way and however little quota is left."""
    if employee.state is not EmployeeState.EMPLOYED:
        raise Conflict(f"{employee.full_name} has no computer at work: it is {employee.state}")
    under_way = select(Move.id).filter_by(
        employee_id=employee.id, kind=MoveKind.QUARANTINE, state=MoveState.RUNNING
    )
    if db.scalar(under_way):
        raise Conflict(f"{employee.full_name} is already being quarantined")
    if earlier := unfinished_in(db, employee.id):
        earlier.cancel_requested = True
    row = begin(db, employee, MoveKind.QUARANTINE, None)
    for machine in db.scalars(select(Machine).filter_by(employee_id=employee.id)).all():
        revoke(db, machine)
    db.signal(EmployeeKeysRevoked(employee))
    hold_for_review(db, employee)
    return quarantine.start(db, employee_lane(employee, actor), row.id)


@operation("employee.quarantine")
def quarantine(move_id: str) -> None:
    with undone_on_failure(move_id):
        if old := find_suspect(move_id):
            if cut_power(old):
                take_snapshot(plan_evidence(move_id, old), old)
                keep_evidence(move_id)
            retire_machine(old)
        with cancellable():
            new = plan_clean_computer(move_id)
            start_server(new)
            await_link(new)
            check_health(new)
        hand_over(move_id)
    settle(move_id)


@step("finding the computer")
def find_suspect(controller: Controller, move_id: str) -> str | None:
    with controller.write() as db:
        move = find_move(db, move_id)
        if (old := disk_holder(db, move.employee_id)) is None:
            return None
        move.from_version = old.image_version
        return old.id


@step("cutting the computer's power")
def cut_power(controller: Controller, machine_id: str) -> bool:
    """A shutdown would give an intruder time to tidy up. False if the server no longer exists."""
    with suppress(CloudNotFound):
        power.power_off(*server_of(controller, machine_id))
        return True
    return False


@step("taking the snapshot")
def plan_evidence(controller: Controller, move_id: str, machine_id: str) -> str:
    with controller.write() as db:
        move, suspect = find_move(db, move_id), db.get_one(Machine, machine_id)
        move.snapshot_id = move.snapshot_id or plan_snapshot(db, suspect, Purpose.EVIDENCE).id
        return move.snapshot_id


@step("taking the snapshot")
def keep_evidence(controller: Controller, move_id: str) -> None:
    """The disk is about to go, so no undoing may take its snapshot too."""
    with controller.write() as db:
        find_move(db, move_id).snapshot_id = None


@step("creating the server")
def plan_clean_computer(controller: Controller, move_id: str) -> str:
    with controller.write() as db:
        move = find_move(db, move_id)
        employee = db.get_one(Employee, move.employee_id)
        if move.new_id is None:
            move.new_id = plan_machine(db, MachineKind.COMPUTER, employee.customer, employee).id
        return move.new_id
