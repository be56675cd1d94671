"""What other subjects ask about an employee's work."""

from datetime import datetime

from sqlalchemy import bindparam, exists, func, select

from core.link.work import Outcome
from fleet.employees.tables import Employee
from fleet.store.database import Transaction
from fleet.work.shifts import Shift, next_on_shift, parse_shifts
from fleet.work.tables import Message, Schedule, SessionState, WorkSession

_OPEN_SESSION = select(WorkSession).where(
    WorkSession.employee_id == bindparam("employee"), WorkSession.state == SessionState.OPEN
)

# Columns for a query of employees. A chat is a message in either direction.
IN_SESSION = exists().where(
    WorkSession.employee_id == Employee.id, WorkSession.state == SessionState.OPEN
)
LAST_CHAT_AT = (
    select(Message.at)
    .where(Message.employee_id == Employee.id)
    .order_by(Message.id.desc())
    .limit(1)
    .scalar_subquery()
)
LAST_SESSION_END = (
    select(func.max(WorkSession.ended_at))
    .where(WorkSession.employee_id == Employee.id)
    .scalar_subquery()
)


def open_session(db: Transaction, employee_id: str) -> WorkSession | None:
    """None opens while the employee is halted, so check this and halt it in one transaction."""
    return db.scalar(_OPEN_SESSION, {"employee": employee_id})


def last_chat_at(db: Transaction, employee_id: str) -> datetime | None:
    return db.scalar(select(LAST_CHAT_AT).where(Employee.id == employee_id))


def shifts_of(schedule: Schedule) -> tuple[Shift, ...]:
    return parse_shifts(schedule.shifts, schedule.zone)


def next_shift_at(db: Transaction, employee: Employee) -> datetime | None:
    """The present moment during a shift, and None for an employee that works round the clock."""
    shifts = shifts_of(db.get_one(Schedule, employee.id))
    return next_on_shift(shifts, db.now) if shifts else None


def failed_sessions(db: Transaction, employee_id: str, since: datetime) -> int:
    return db.execute(
        select(func.count()).where(
            WorkSession.employee_id == employee_id,
            WorkSession.ended_at >= since,
            WorkSession.outcome == Outcome.FAILED,
        )
    ).scalar_one()
