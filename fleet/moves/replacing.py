"""What every replacement of a computer shares.

The employee is halted first. The new computer stays a spare, on which nothing of the employee's
runs, until `hand_over`: one transaction that revokes the old computer and gives the new one the
duty. Before it, any failure is undone; after it, nothing is.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from dbos import DBOS
from sqlalchemy import delete, select

from core.errors import Refusal
from fleet.cloud import resources
from fleet.cloud.errors import NoCapacity, QuotaSpent
from fleet.controller import Controller
from fleet.employees.halts import changing
from fleet.employees.tables import Employee, EmployeeState
from fleet.errors import Conflict
from fleet.events.publish import tell_manager
from fleet.gateways.enforcement import await_enforcement
from fleet.machines.lifecycle import retire_machine, revoke
from fleet.machines.tables import Duty, Machine
from fleet.moves.computers import try_to_restart
from fleet.moves.copies import OverTheLimit, delete_ended_copies, find_move
from fleet.moves.notices import notice_of
from fleet.moves.tables import Move, MoveKind, MoveState
from fleet.operations.engine import Cancelled, step
from fleet.signals import RestoredFromBackup
from fleet.snapshots.taking import discard_snapshot
from fleet.store.base import new_id
from fleet.store.database import Transaction
from fleet.work.activity import open_session

MOVES_TOPIC = "moves"
# A computer that is silent for this long has no session left to protect.
DEAD_AFTER_S = 120
RESTART_TRIES = 200
RESTART_PAUSE_S = 5
ACTIVATION_TIMEOUT_S = 30


def server_status(controller: Controller, computer: Machine | None) -> str:
    """Asks the cloud, so call it outside a transaction."""
    if computer is None or computer.server_id is None:
        return "gone"
    cloud = controller.cloud_of(computer.customer_id)
    server = resources.look_up(cloud, "servers", computer.server_id)
    return server["status"] if server else "gone"


def require_no_session(db: Transaction, employee: Employee, computer: Machine, status: str) -> None:
    dead = status in ("off", "gone") or db.controller.hub.silence_s(computer.id) > DEAD_AFTER_S
    if not dead and open_session(db, employee.id):
        raise Conflict(
            f"{employee.full_name} is in a work session; wait for its end, or `fleet session stop`"
        )


def begin(db: Transaction, employee: Employee, kind: MoveKind, old: Machine | None) -> Move:
    move = Move(id=new_id("mov"), employee_id=employee.id, kind=kind, started_at=db.now)
    if old:
        move.old_id, move.from_version = old.id, old.image_version
        move.old_was_alive = db.controller.hub.is_connected(old.id)
    db.add(move)
    with changing(db, employee):
        employee.moving = True
    return move


def _end(db: Transaction, move: Move, state: MoveState, reason: str | None = None) -> None:
    employee = db.get_one(Employee, move.employee_id)
    move.state, move.reason, move.ended_at, move.envelope = state, reason, db.now, None
    # A quarantine may be waiting behind this one.
    another = select(Move.id).filter_by(employee_id=employee.id, state=MoveState.RUNNING)
    with changing(db, employee):
        employee.moving = db.scalar(another) is not None
        if state is MoveState.DONE:
            employee.state = EmployeeState.EMPLOYED
    if notice := notice_of(move, employee.name):
        tell_manager(db, employee, f"{move.kind}.{move.state}", notice)
    db.announce(MOVES_TOPIC)


@step("handing the new computer to the employee")
def hand_over(controller: Controller, move_id: str) -> None:
    with controller.write() as db:
        move = find_move(db, move_id)
        if move.state is MoveState.DONE:
            return
        new = db.get_one(Machine, move.new_id)
        if new.revoked:
            raise Cancelled("the employee was quarantined meanwhile")
        if old := move.old_id and db.get(Machine, move.old_id):
            old.retiring = True
            revoke(db, old)
            db.flush()
        new.duty, move.to_version = Duty.ACTIVE, new.image_version
        _end(db, move, MoveState.DONE)


@step("letting the employee work again")
def settle(controller: Controller, move_id: str) -> None:
    delete_ended_copies(controller)
    with controller.read() as db:
        new = db.get_one(Machine, find_move(db, move_id).new_id)
    await_enforcement(controller, new.customer_id)
    if not new.revoked:
        controller.hub.converge(new.id, ACTIVATION_TIMEOUT_S)


@contextmanager
def undone_on_failure(move_id: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        old_id, was_alive, spares, snapshot_id = recall_parts(move_id)
        for _ in range(RESTART_TRIES):
            if old_id is None or try_to_restart(old_id, was_alive):
                break
            DBOS.sleep(RESTART_PAUSE_S)
        for machine_id in spares:
            retire_machine(machine_id)
        if snapshot_id:
            discard_snapshot(snapshot_id)
        reason = str(error) if isinstance(error, Refusal) else "an unexpected error"
        end_undone(move_id, _outcome_of(error), reason)
        raise


def _outcome_of(error: Exception) -> MoveState:
    if isinstance(error, NoCapacity | QuotaSpent | Cancelled):
        return MoveState.CALLED_OFF
    return MoveState.TOO_LARGE if isinstance(error, OverTheLimit) else MoveState.FAILED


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
            _end(db, move, state, reason)
    delete_ended_copies(controller)
    await_enforcement(controller, customer_id)
    if move.old_id and controller.hub.is_connected(move.old_id):
        controller.hub.converge(move.old_id, ACTIVATION_TIMEOUT_S)


def abandon_running(db: Transaction, _: RestoredFromBackup) -> None:
    """A move may have finished since the backup, so its servers are forgotten, not deleted.

    The sweep then reports those that exist.
    """
    for move in db.scalars(select(Move).filter_by(state=MoveState.RUNNING)).all():
        db.execute(delete(Machine).where(Machine.id.in_([move.new_id, move.helper_id])))
        _end(db, move, MoveState.FAILED, "the controller was restored from a backup")
