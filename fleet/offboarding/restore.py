"""Bringing an offboarded employee back, from the snapshot that its offboarding took."""

from fleet.employees.tables import Employee, EmployeeState
from fleet.errors import Conflict
from fleet.moves.going_back import accept_going_back
from fleet.moves.lookup import disk_holder
from fleet.offboarding.tables import Offboarding
from fleet.operations.lanes import idle_lane
from fleet.operations.tables import Operation
from fleet.snapshots.lookup import newest_snapshot
from fleet.snapshots.tables import Snapshot
from fleet.store.database import Transaction
from snapshots.retention import KEPT_FOR, Purpose


def accept_restore(
    db: Transaction, actor: str, employee: Employee, snapshot: Snapshot | None = None
) -> Operation:
    """From `snapshot`, if an operator names one."""
    name = employee.full_name
    if employee.state is not EmployeeState.OFFBOARDED:
        raise Conflict(f"{name} is not offboarded; for an earlier disk, see `fleet snapshot list`")
    idle_lane(db, employee, actor)
    if disk_holder(db, employee.id):
        raise Conflict(f"{name}'s offboarding is unfinished; run `fleet employee offboard` first")
    offboarding = db.get_one(Offboarding, employee.id)
    if offboarding.name_released:
        raise Conflict(
            f"{name} cannot be restored after {KEPT_FOR[Purpose.OFFBOARDING].days} days; "
            "a new hire can use its handover with --continue-from"
        )
    if snapshot is None:
        snapshot = newest_snapshot(db, employee.id, Purpose.OFFBOARDING)
        # An older one is from an earlier offboarding.
        if snapshot is None or snapshot.taken_at < offboarding.at:
            raise Conflict(
                f"there is no snapshot of {name}'s last disk; `fleet snapshot restore` takes "
                "an earlier one, and a new hire can use its handover with --continue-from"
            )
    return accept_going_back(db, actor, employee, snapshot, "gone")
