"""What becomes of an offboarded employee as time passes."""

from datetime import timedelta

from sqlalchemy import delete, select

from fleet.controller import Controller
from fleet.customers.tables import CustomerState
from fleet.employees.tables import Employee, EmployeeState
from fleet.journal.chain import CONTROLLER, record
from fleet.machines.tables import Machine
from fleet.moves.lookup import disk_holder
from fleet.offboarding.offboard import accept_offboarding
from fleet.offboarding.tables import Handover, Offboarding
from fleet.operations.engine import unfinished_in
from fleet.snapshots.tables import Snapshot, SnapshotState
from fleet.store.database import Transaction
from snapshots.retention import HANDOVER_KEPT_FOR, KEPT_FOR, Purpose

# The employee's record goes with the last of its daily connection records.
RECORD_KEPT_FOR = timedelta(days=90)


def follow_up(controller: Controller) -> None:
    with controller.write() as db:
        db.execute(delete(Handover).where(Handover.written_at <= db.now - HANDOVER_KEPT_FOR))
        offboarded = select(Employee, Offboarding).where(
            Offboarding.employee_id == Employee.id, Employee.state == EmployeeState.OFFBOARDED
        )
        for employee, offboarding in db.execute(offboarded).all():
            busy = employee.customer.state is CustomerState.DELETING or unfinished_in(
                db, employee.id
            )
            if not busy:
                _follow_up(db, employee, offboarding)


def _follow_up(db: Transaction, employee: Employee, offboarding: Offboarding) -> None:
    if disk_holder(db, employee.id):
        accept_offboarding(db, CONTROLLER, employee)
        return
    age = db.now - offboarding.at
    snapshots = db.scalars(select(Snapshot).filter_by(employee_id=employee.id)).all()
    way_back = any(snapshot.purpose is Purpose.OFFBOARDING for snapshot in snapshots)
    if age < KEPT_FOR[Purpose.OFFBOARDING] or way_back:
        return
    if not offboarding.name_released:
        record(db, CONTROLLER, "employee.expire", employee.customer_id, employee.full_name)
        # No name that a person can choose has a dot.
        employee.name = f"{employee.name}.{employee.id[-6:]}"
        offboarding.name_released = True
        for snapshot in snapshots:
            if snapshot.purpose is not Purpose.EVIDENCE:
                snapshot.state = SnapshotState.DELETING
    machine_left = db.scalar(select(Machine.id).filter_by(employee_id=employee.id))
    if age >= RECORD_KEPT_FOR and not snapshots and not machine_left:
        db.execute(delete(Employee).where(Employee.id == employee.id))
