"""Whether employees could be moved now. One query, as a promotion keeps asking about them all."""

from dataclasses import dataclass

from sqlalchemy import ColumnElement, select

from fleet.employees.tables import Employee
from fleet.moves.settings import MoveSettings
from fleet.moves.window import Activity, window_opens
from fleet.operations.tables import UNFINISHED, Operation
from fleet.store.database import Transaction
from fleet.work.activity import IN_SESSION, LAST_CHAT_AT, LAST_SESSION_END, shifts_of
from fleet.work.tables import Schedule

_BUSY_WITH = (
    select(Operation.kind)
    .where(Operation.lane == Employee.id, Operation.state.in_(UNFINISHED))
    .order_by(Operation.number)
    .limit(1)
    .scalar_subquery()
)
_DOINGS = select(
    Schedule, Employee.hired_at, LAST_CHAT_AT, LAST_SESSION_END, IN_SESSION, _BUSY_WITH
).join(Employee)


@dataclass(frozen=True)
class Availability:
    activity: Activity
    # Empty if the employee is in its window now.
    hindrance: str


def availabilities(db: Transaction, which: ColumnElement[bool]) -> dict[str, Availability]:
    now, settings = db.now, db.controller.settings.table(MoveSettings)
    found = {}
    for schedule, hired_at, chat_at, end, in_session, busy_with in db.execute(_DOINGS.where(which)):
        activity = Activity(shifts_of(schedule), chat_at, end or hired_at)
        if in_session:
            hindrance = "in a work session"
        elif busy_with:
            hindrance = f"busy with {busy_with}"
        else:
            opens = window_opens(activity, now, settings)
            hindrance = f"its window opens at {opens:%F %H:%M} UTC" if opens > now else ""
        found[schedule.employee_id] = Availability(activity, hindrance)
    return found
