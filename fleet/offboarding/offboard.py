"""Offboarding. The computer is deleted only once its snapshot exists; until then it waits, off."""

import logging

from sqlalchemy import select

from fleet.cloud.errors import CloudNotFound
from fleet.controller import Controller
from fleet.employees.halts import changing
from fleet.employees.tables import Employee, EmployeeState
from fleet.errors import Conflict
from fleet.machines.lifecycle import retire_machine
from fleet.machines.tables import Machine
from fleet.moves.computers import shut_down
from fleet.moves.lookup import disk_holder
from fleet.offboarding.handover import write_handover
from fleet.offboarding.tables import Offboarding
from fleet.operations.engine import operation, step
from fleet.operations.lanes import idle_lane
from fleet.operations.tables import Operation
from fleet.signals import EmployeeKeysRevoked
from fleet.snapshots.quota import plan_snapshot
from fleet.snapshots.tables import Snapshot, SnapshotState
from fleet.snapshots.taking import discarded_on_failure, take_snapshot
from fleet.store.database import Transaction
from snapshots.retention import Purpose

LAST_WORDS_S = 10

log = logging.getLogger(__name__)


def accept_offboarding(db: Transaction, actor: str, employee: Employee) -> Operation:
    """Also finishes an offboarding that could not take its snapshot."""
    request = idle_lane(db, employee, actor)
    if employee.state is EmployeeState.HIRING:
        raise Conflict(f"{employee.full_name}'s hire is unfinished; hire it again first")
    computer = disk_holder(db, employee.id)
    if employee.state is not EmployeeState.OFFBOARDED:
        with changing(db, employee):
            employee.state = EmployeeState.OFFBOARDED
        db.signal(EmployeeKeysRevoked(employee))
        db.merge(Offboarding(employee_id=employee.id, at=db.now, name_released=False))
    elif computer is None:
        raise Conflict(f"{employee.full_name} is already offboarded")
    return offboard.start(db, request, employee.id, computer.id if computer else None)


@operation("employee.offboard")
def offboard(employee_id: str, computer: str | None) -> None:
    try_handover(employee_id, computer)
    if computer is None:
        return
    try:
        shut_down(computer)
    except CloudNotFound:
        retire_machine(computer)
        return
    snapshot = plan_last_snapshot(employee_id, computer)
    with discarded_on_failure(snapshot):
        take_snapshot(snapshot, computer)
    retire_machine(computer)


@step("writing the handover")
def try_handover(controller: Controller, employee_id: str, computer: str | None) -> None:
    if computer and controller.hub.is_connected(computer):
        # A session that was running ends, and may send its memory one last time.
        controller.hub.converge(computer, LAST_WORDS_S)
    try:
        with controller.write() as db:
            write_handover(db, db.get_one(Employee, employee_id))
    except Exception:
        log.exception("no handover for %s; its offboarding goes on", employee_id)


@step("taking the snapshot")
def plan_last_snapshot(controller: Controller, employee_id: str, computer: str) -> str:
    with controller.write() as db:
        machine = db.get_one(Machine, computer)
        # A disk that a quarantine left must not come back by a plain restore.
        purpose = Purpose.EVIDENCE if machine.revoked else Purpose.OFFBOARDING
        planned = select(Snapshot).filter_by(
            employee_id=employee_id, purpose=purpose, state=SnapshotState.TAKING
        )
        return (db.scalar(planned) or plan_snapshot(db, machine, purpose)).id
