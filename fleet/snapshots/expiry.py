"""Deletes snapshots when their time is up, unless one is still needed."""

import logging

from sqlalchemy import select

from fleet.cloud.errors import CloudError
from fleet.controller import Controller
from fleet.employees.tables import Employee, EmployeeState
from fleet.journal.chain import CONTROLLER, record
from fleet.machines.lookup import computer_of
from fleet.operations.engine import unfinished_in
from fleet.snapshots.lookup import newest_snapshot
from fleet.snapshots.tables import Snapshot, SnapshotState
from fleet.snapshots.taking import remove_snapshot
from fleet.store.database import Transaction
from snapshots.retention import KEPT_FOR, Kept, Purpose, is_due

log = logging.getLogger(__name__)


def has_no_working_computer(db: Transaction, employee: Employee) -> bool:
    computer = computer_of(db, employee.id)
    return computer is None or not db.controller.hub.is_connected(computer.id)


def _is_due(db: Transaction, snapshot: Snapshot, employee: Employee) -> bool:
    if employee.state is EmployeeState.OFFBOARDED:
        only_copy = newest_snapshot(db, employee.id, Purpose.OFFBOARDING) is None
    else:
        only_copy = has_no_working_computer(db, employee)
    in_use = unfinished_in(db, employee.id) is not None
    return is_due(Kept(snapshot.purpose, snapshot.taken_at, in_use, only_copy), db.now)


def delete_expired(controller: Controller) -> None:
    with controller.write() as db:
        old_enough = select(Snapshot, Employee).where(
            Snapshot.employee_id == Employee.id,
            Snapshot.state == SnapshotState.AVAILABLE,
            Snapshot.taken_at <= db.now - min(KEPT_FOR.values()),
        )
        for snapshot, employee in db.execute(old_enough).all():
            if _is_due(db, snapshot, employee):
                snapshot.state = SnapshotState.DELETING
                target = (employee.customer_id, employee.full_name)
                record(db, CONTROLLER, "snapshot.expire", *target, snapshot=snapshot.id)
        doomed = db.scalars(select(Snapshot.id).filter_by(state=SnapshotState.DELETING)).all()
    for snapshot_id in doomed:
        try:
            remove_snapshot(controller, snapshot_id)
        except CloudError as error:
            log.warning("snapshot %s is still to be deleted: %s", snapshot_id, error)
