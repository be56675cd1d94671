"""Where each employee stands in a promotion, and why it waits."""

from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import func, select

from fleet.employees.tables import Employee, EmployeeState, Halt
from fleet.images.availability import Availability, availabilities
from fleet.images.tables import Promotion
from fleet.machines.lifecycle import PLACES_FOR_COMPUTERS
from fleet.machines.tables import Duty, Machine
from fleet.moves.move import PLACES_NEEDED
from fleet.moves.settings import MoveSettings
from fleet.moves.tables import Move, MoveKind, MoveState
from fleet.moves.window import Activity
from fleet.rollouts.waves import Standing
from fleet.store.database import Transaction
from fleet.work import activity

# A new computer that is silent for this long before it has proved itself has failed.
LOST_AFTER_S = 600


@dataclass(frozen=True)
class Assessment:
    employee: Employee
    standing: Standing
    why: str = ""
    move: Move | None = None
    # Only time keeps it waiting, so its move can be forecast.
    activity: Activity | None = None


def assess_all(db: Transaction, promotion: Promotion) -> list[Assessment]:
    employed = Employee.state == EmployeeState.EMPLOYED
    its_computer = (Machine.employee_id == Employee.id) & (Machine.duty == Duty.ACTIVE)
    staff = db.execute(
        select(Employee, Machine)
        .outerjoin(Machine, its_computer)
        .where(employed)
        .order_by(Employee.hired_at, Employee.id)
    ).all()
    since = select(Move).where(Move.number > promotion.after_move).order_by(Move.number)
    # Going back and failing to changes nothing.
    counting = (Move.kind == MoveKind.MOVE) | (Move.state == MoveState.DONE)
    last_moves = {move.employee_id: move for move in db.scalars(since.where(counting))}
    # Counting employees, not machines, leaves out the places that other moves will free.
    heads = select(Machine.customer_id, func.count(Machine.employee_id.distinct()))
    full = {
        customer_id
        for customer_id, count in db.execute(heads.group_by(Machine.customer_id))
        if count + PLACES_NEEDED > PLACES_FOR_COMPUTERS
    }
    doings = availabilities(db, employed)
    return [
        _past(db, promotion, employee, computer, last_moves.get(employee.id))
        or _prospect(db, employee, computer, last_moves.get(employee.id), full, doings[employee.id])
        for employee, computer in staff
    ]


def _past(
    db: Transaction,
    promotion: Promotion,
    employee: Employee,
    computer: Machine | None,
    move: Move | None,
) -> Assessment | None:
    """None if the employee is still to move."""
    arrived = computer is not None and computer.image_version == promotion.version
    failed = Standing.FAILED if move and move.number > promotion.forgiven_move else Standing.SKIPPED
    if move and move.kind is MoveKind.MOVE and move.to_version == promotion.version:
        if move.state is MoveState.RUNNING:
            return Assessment(employee, Standing.UNDER_WAY, "moving", move)
        if move.state is MoveState.DONE:
            return _trial(db, employee, move, failed)
        if move.state is MoveState.TOO_LARGE and not arrived:
            return Assessment(employee, Standing.SKIPPED, f"stays: {move.reason}")
        if move.state is MoveState.FAILED and failed is Standing.FAILED:
            return Assessment(employee, failed, f"its move failed: {move.reason}")
    if arrived:
        return Assessment(employee, Standing.SKIPPED, "already on this image")
    if move and move.state is MoveState.DONE and move.from_version == promotion.version:
        return Assessment(employee, failed, "was taken back from this image")
    return None


def _trial(db: Transaction, employee: Employee, move: Move, failed: Standing) -> Assessment:
    assert move.ended_at
    assert move.new_id
    hub, settings = db.controller.hub, db.controller.settings.table(MoveSettings)
    if move.proven:
        return Assessment(employee, Standing.PROVEN, "moved", move)
    if activity.failed_sessions(db, employee.id, move.ended_at):
        return Assessment(employee, failed, "a session failed on its new computer")
    if hub.silence_s(move.new_id) > LOST_AFTER_S:
        return Assessment(employee, failed, "its new computer stopped answering")
    proof_at = move.ended_at + timedelta(minutes=settings.proof_minutes)
    if db.now >= proof_at and hub.is_connected(move.new_id):
        return Assessment(employee, Standing.PROVEN, "moved", move)
    why = f"moved; its first session, or staying up until {proof_at:%F %H:%M} UTC, is the proof"
    return Assessment(employee, Standing.UNDER_WAY, why, move)


def _prospect(
    db: Transaction,
    employee: Employee,
    computer: Machine | None,
    move: Move | None,
    full: set[str],
    doing: Availability,
) -> Assessment:
    if employee.customer_id in full:
        why = (
            f"{employee.customer.name}'s network is full: Hetzner allows 100 servers on one, "
            f"and a move needs {PLACES_NEEDED} more; offboard an employee"
        )
        return Assessment(employee, Standing.UNAVAILABLE, why)
    if stops := set(employee.halts) - {Halt.PAUSED, Halt.MOVING}:
        return Assessment(employee, Standing.UNAVAILABLE, f"it is {min(stops)}")
    if computer is None or not db.controller.hub.is_connected(computer.id):
        why = "its computer does not answer; `fleet move` moves a dead one"
        return Assessment(employee, Standing.UNAVAILABLE, why)
    why = doing.hindrance or _cooling_down(db, move)
    standing = Standing.UNAVAILABLE if why else Standing.PENDING
    return Assessment(employee, standing, why, activity=doing.activity)


def _cooling_down(db: Transaction, move: Move | None) -> str:
    if move and move.state is MoveState.CALLED_OFF and move.ended_at:
        minutes = db.controller.settings.table(MoveSettings).retry_minutes
        if (again := move.ended_at + timedelta(minutes=minutes)) > db.now:
            return f"called off, to be tried again at {again:%F %H:%M} UTC: {move.reason}"
    return ""
