"""Undoing a replacement that has not reached `hand_over`."""

from collections.abc import Iterator
from contextlib import contextmanager

from dbos import DBOS
from sqlalchemy import delete, select

from core.errors import Refusal
from fleet.cloud.errors import NoCapacity, QuotaSpent
from fleet.controller import Controller
from fleet.customers.tables import CustomerState
from fleet.employees.tables import Employee
from fleet.gateways.enforcement import await_enforcement
from fleet.journal.chain import CONTROLLER
from fleet.machines.lifecycle import retire_machine
from fleet.machines.tables import Machine
from fleet.moves.computers import try_to_restart
from fleet.moves.copies import OverTheLimit, delete_ended_copies, find_move
from fleet.moves.replacing import ACTIVATION_TIMEOUT_S, end_move
from fleet.moves.tables import Move, MoveState
from fleet.operations.engine import Cancelled, operation, step, unfinished_in
from fleet.operations.lanes import employee_lane
from fleet.signals import RestoredFromBackup
from fleet.snapshots.taking import discard_snapshot
from fleet.store.database import Transaction

RESTART_TRIES = 200
RESTART_PAUSE_S = 5


@contextmanager
def undone_on_failure(move_id: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        reason = str(error) if isinstance(error, Refusal) else "an unexpected error"
        _undo(move_id, _outcome_of(error), reason)
        raise


def _outcome_of(error: Exception) -> MoveState:
    if isinstance(error, NoCapacity | QuotaSpent | Cancelled):
        return MoveState.CALLED_OFF
    return MoveState.TOO_LARGE if isinstance(error, OverTheLimit) else MoveState.FAILED


def _undo(move_id: str, outcome: MoveState, reason: str) -> None:
    old_id, was_alive, spares, snapshot_id = recall_parts(move_id)
    as_it_was = old_id is None or _restart(old_id, was_alive)
    for machine_id in spares:
        retire_machine(machine_id)
    if not as_it_was:
        # The snapshot stays: it may be all that is left of the disk.
        reason += ". The old computer has not come back; see `fleet snapshot list`"
        end_undone(move_id, MoveState.FAILED, reason)
        raise Refusal(reason)
    if snapshot_id:
        discard_snapshot(snapshot_id)
    end_undone(move_id, outcome, reason)


def _restart(old_id: str, was_alive: bool) -> bool:
    for _ in range(RESTART_TRIES):
        if (as_it_was := try_to_restart(old_id, was_alive)) is not None:
            return as_it_was
        DBOS.sleep(RESTART_PAUSE_S)
    return False


@step("undoing")
def recall_parts(
    controller: Controller, move_id: str
) -> tuple[str | None, bool, list[str], str | None]:
    with controller.read() as db:
        move = find_move(db, move_id)
    spares = [machine_id for machine_id in (move.helper_id, move.new_id) if machine_id]
    return move.old_id, move.old_was_alive, spares, move.snapshot_id


@step("undoing")
def end_undone(controller: Controller, move_id: str, state: MoveState, reason: str) -> None:
    with controller.write() as db:
        move = find_move(db, move_id)
        customer_id = db.get_one(Employee, move.employee_id).customer_id
        if move.state is MoveState.RUNNING:
            end_move(db, move, state, reason)
    delete_ended_copies(controller)
    await_enforcement(controller, customer_id)
    if move.old_id and controller.hub.is_connected(move.old_id):
        controller.hub.converge(move.old_id, ACTIVATION_TIMEOUT_S)


@operation("move.undo")
def undo(move_id: str) -> None:
    _undo(move_id, MoveState.FAILED, "the controller could not go on with it; its log says why")


def undo_abandoned(controller: Controller) -> None:
    """An operation can fail at its undoing too, as when the controller's disk is full."""
    running = select(Move.id, Employee).join(Employee).where(Move.state == MoveState.RUNNING)
    with controller.write() as db:
        for move_id, employee in db.execute(running).all():
            deleting = employee.customer.state is CustomerState.DELETING
            if not (deleting or unfinished_in(db, employee.id)):
                undo.start(db, employee_lane(employee, CONTROLLER), move_id)


def abandon_running(db: Transaction, _: RestoredFromBackup) -> None:
    """A move may have finished since the backup, so its servers are forgotten, not deleted.

    The sweep then reports those that exist.
    """
    for move in db.scalars(select(Move).filter_by(state=MoveState.RUNNING)).all():
        db.execute(delete(Machine).where(Machine.id.in_([move.new_id, move.helper_id])))
        end_move(db, move, MoveState.FAILED, "the controller was restored from a backup")
