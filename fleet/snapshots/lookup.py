from sqlalchemy import select

from fleet.access.caller import Caller
from fleet.employees.tables import Employee
from fleet.errors import NotFound
from fleet.names import folded
from fleet.snapshots.tables import Snapshot, SnapshotState
from fleet.store.database import Transaction
from snapshots.retention import Purpose


def find_snapshot(db: Transaction, caller: Caller, snapshot_id: str) -> tuple[Snapshot, Employee]:
    snapshot = db.get(Snapshot, folded(snapshot_id))
    employee = db.get(Employee, snapshot.employee_id) if snapshot else None
    if snapshot is None or employee is None or not caller.sees(employee.customer_id):
        raise NotFound(f"there is no snapshot {snapshot_id[:60]!r}; see `fleet snapshot list`")
    return snapshot, employee


def newest_snapshot(db: Transaction, employee_id: str, purpose: Purpose) -> Snapshot | None:
    available = select(Snapshot).filter_by(
        employee_id=employee_id, purpose=purpose, state=SnapshotState.AVAILABLE
    )
    # The cloud's ids rise, which orders two snapshots of one instant.
    return db.scalars(
        available.order_by(Snapshot.taken_at.desc(), Snapshot.image_id.desc())
    ).first()
