"""Going back: a computer made from a snapshot takes the place of the present one, if any."""

from sqlalchemy import select

from core.link.bootstrap import MachineKind
from fleet.employees.tables import Employee
from fleet.errors import Conflict
from fleet.machines.lifecycle import await_link, plan_machine, retire_machine
from fleet.moves.computers import check_health, shut_down, start_from_snapshot
from fleet.moves.lookup import disk_holder, require_no_session
from fleet.moves.replacing import begin, hand_over, settle
from fleet.moves.tables import Move, MoveKind, MoveState
from fleet.moves.undoing import undone_on_failure
from fleet.operations.engine import cancellable, operation
from fleet.operations.lanes import idle_lane
from fleet.operations.tables import Operation
from fleet.snapshots.lookup import newest_snapshot
from fleet.snapshots.quota import plan_snapshot
from fleet.snapshots.tables import Snapshot, SnapshotState
from fleet.snapshots.taking import take_snapshot
from fleet.store.database import Transaction
from snapshots.retention import KEPT_FOR, Purpose


def way_back(db: Transaction, employee: Employee) -> Snapshot:
    """The last move's snapshot, unless the computer has been replaced again since.

    Otherwise a repeated command would throw away later work, or undo a quarantine.
    """
    if (snapshot := newest_snapshot(db, employee.id, Purpose.MOVE)) is None:
        raise Conflict(
            f"{employee.full_name} has no way back: a move's snapshot is kept for "
            f"{KEPT_FOR[Purpose.MOVE].days} days; see `fleet snapshot list`"
        )
    own = select(Move.number).filter_by(employee_id=employee.id)
    its_move = own.filter_by(snapshot_id=snapshot.id).scalar_subquery()
    replaced = (Move.state == MoveState.DONE) | (Move.kind == MoveKind.QUARANTINE)
    if db.scalar(own.where(Move.number > its_move, replaced)):
        raise Conflict(
            f"{employee.full_name}'s computer has been replaced since its last move; "
            f"`fleet snapshot restore {snapshot.id}` goes back all the same"
        )
    return snapshot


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
