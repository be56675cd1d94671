"""What every replacement of a computer shares.

The employee is halted first. The new computer stays a spare, on which nothing of the employee's
runs, until `hand_over`: one transaction that revokes the old computer and gives the new one the
duty. Before it, any failure is undone; after it, nothing is.
"""

from sqlalchemy import select

from fleet.controller import Controller
from fleet.employees.halts import changing
from fleet.employees.tables import Employee, EmployeeState
from fleet.events.publish import tell_manager
from fleet.gateways.enforcement import await_enforcement
from fleet.machines.lifecycle import revoke
from fleet.machines.tables import Duty, Machine
from fleet.moves.copies import delete_ended_copies, find_move
from fleet.moves.notices import notice_of
from fleet.moves.tables import Move, MoveKind, MoveState
from fleet.operations.engine import Cancelled, step
from fleet.store.base import new_id
from fleet.store.database import Transaction

MOVES_TOPIC = "moves"
ACTIVATION_TIMEOUT_S = 30


def begin(db: Transaction, employee: Employee, kind: MoveKind, old: Machine | None) -> Move:
    move = Move(id=new_id("mov"), employee_id=employee.id, kind=kind, started_at=db.now)
    if old:
        move.old_id, move.from_version = old.id, old.image_version
        move.old_was_alive = db.controller.hub.is_connected(old.id)
    db.add(move)
    with changing(db, employee):
        employee.moving = True
    return move


def end_move(db: Transaction, move: Move, state: MoveState, reason: str | None = None) -> None:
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
        end_move(db, move, MoveState.DONE)


@step("letting the employee work again")
def settle(controller: Controller, move_id: str) -> None:
    delete_ended_copies(controller)
    with controller.read() as db:
        new = db.get_one(Machine, find_move(db, move_id).new_id)
    await_enforcement(controller, new.customer_id)
    if not new.revoked:
        controller.hub.converge(new.id, ACTIVATION_TIMEOUT_S)
