"""Going back: a computer made from a snapshot takes the place of the present one, if any."""

from core.link.bootstrap import MachineKind
from fleet.employees.tables import Employee
from fleet.errors import Conflict
from fleet.machines.lifecycle import await_link, plan_machine, retire_machine
from fleet.moves.computers import (
    check_health,
    disk_holder,
    require_no_session,
    shut_down,
    start_from_snapshot,
)
from fleet.moves.replacing import begin, hand_over, settle
from fleet.moves.tables import MoveKind
from fleet.moves.undoing import undone_on_failure
from fleet.operations.engine import cancellable, operation
from fleet.operations.lanes import idle_lane
from fleet.operations.tables import Operation
from fleet.snapshots.quota import plan_snapshot
from fleet.snapshots.tables import Snapshot, SnapshotState
from fleet.snapshots.taking import take_snapshot
from fleet.store.database import Transaction
from snapshots.retention import Purpose


def accept_going_back(
    db: Transaction, actor: str, employee: Employee, source: Snapshot, status: str
) -> Operation:
    """`status` is that of the present computer's server."""
    request = idle_lane(db, employee, actor)
    if source.state is not SnapshotState.AVAILABLE:
        raise Conflict(f"snapshot {source.id} cannot be restored: it is {source.state}")
    if old := disk_holder(db, employee.id):
        require_no_session(db, employee, old, status)
    row = begin(db, employee, MoveKind.RESTORE, old)
    row.to_version = source.image_version
    row.new_id = plan_machine(db, MachineKind.COMPUTER, employee.customer, employee).id
    if old and status != "gone":
        purpose = Purpose.EVIDENCE if old.revoked else Purpose.REPLACED
        row.snapshot_id = plan_snapshot(db, old, purpose).id
    return go_back.start(db, request, row.id, source.id, row.new_id, row.old_id, row.snapshot_id)


@operation("snapshot.restore")
def go_back(move_id: str, source: str, new: str, old: str | None, keepsake: str | None) -> None:
    with undone_on_failure(move_id):
        with cancellable():
            start_from_snapshot(new, source)
            if old and keepsake:
                shut_down(old)
                take_snapshot(keepsake, old)
            await_link(new)
            check_health(new)
        hand_over(move_id)
    settle(move_id)
    if old:
        retire_machine(old)
