"""Routines: work that a person has set for certain days and a time."""

from collections.abc import Sequence
from datetime import datetime
from zoneinfo import ZoneInfo

from sqlalchemy import delete, select

from core.errors import Refusal
from fleet.controller import Controller
from fleet.employees.tables import Employee, EmployeeState
from fleet.errors import Conflict, NotFound
from fleet.names import Line
from fleet.requests.standing import is_trusted
from fleet.settings import Strict
from fleet.store.base import new_id
from fleet.store.database import Transaction
from fleet.store.facts import is_frozen
from fleet.work import weekly
from fleet.work.decision import Cause
from fleet.work.scheduler import consider
from fleet.work.tables import Routine, Wake
from fleet.work.texts import RoutineBrief

MAX_ROUTINES = 5
MAX_ROUTINES_WHEN_TRUSTED = 8


class RoutineChange(Strict):
    """A field that is left out keeps its value."""

    title: Line | None = None
    brief: RoutineBrief | None = None
    days: Line | None = None
    time: Line | None = None
    zone: Line | None = None
    on: bool | None = None


class NewRoutine(RoutineChange):
    """Off until switched on. The zone is the customer's by default."""

    title: Line
    brief: RoutineBrief
    days: Line
    time: Line


def routines_of(db: Transaction, employee_id: str) -> Sequence[Routine]:
    own = select(Routine).where(Routine.employee_id == employee_id)
    return db.scalars(own.order_by(Routine.title)).all()


def find_routine(db: Transaction, employee: Employee, reference: str) -> Routine:
    for routine in routines_of(db, employee.id):
        if reference.strip().casefold() in (routine.id, routine.title.casefold()):
            return routine
    raise NotFound(f"{employee.name} has no routine {reference[:60]!r}; see `fleet routine list`")


def add_routine(db: Transaction, employee: Employee, wanted: NewRoutine) -> Routine:
    limit = MAX_ROUTINES_WHEN_TRUSTED if is_trusted(db, employee) else MAX_ROUTINES
    if len(routines_of(db, employee.id)) >= limit:
        raise Conflict(f"{employee.name} may have at most {limit} routines; remove one first")
    routine = Routine(id=new_id("rtn"), employee_id=employee.id, zone=employee.customer.time_zone)
    change_routine(db, employee, routine, wanted)
    db.add(routine)
    return routine


def change_routine(
    db: Transaction, employee: Employee, routine: Routine, change: RoutineChange
) -> None:
    taken = {r.title.casefold() for r in routines_of(db, employee.id) if r is not routine}
    if change.title and change.title.casefold() in taken:
        raise Conflict(f"{employee.name} already has a routine called {change.title!r}")
    timing = (routine.days, routine.time, routine.zone)
    routine.title, routine.brief = change.title or routine.title, change.brief or routine.brief
    if change.days:
        routine.days = weekly.format_days(weekly.parse_days(change.days))
    if change.time:
        if (minutes := weekly.parse_time(change.time)) == weekly.MINUTES_A_DAY:
            raise Refusal("24:00 belongs to two days; write 00:00 or 23:59")
        routine.time = weekly.format_time(minutes)
    if change.zone:
        routine.zone = weekly.parse_zone(change.zone)
    was_on = routine.on
    if not (was_on if change.on is None else change.on):
        routine.next_at = None
        if was_on:
            drop_waiting(db, employee, routine.id)
    elif not was_on or timing != (routine.days, routine.time, routine.zone):
        routine.next_at = occurrence_after(routine, db.now)


def remove_routine(db: Transaction, employee: Employee, routine: Routine) -> None:
    drop_waiting(db, employee, routine.id)
    db.delete(routine)


def drop_waiting(db: Transaction, employee: Employee, source_id: str) -> None:
    db.execute(delete(Wake).filter_by(employee_id=employee.id, source=source_id, session_id=None))


def occurrence_after(routine: Routine, after: datetime) -> datetime:
    days, minutes = weekly.parse_days(routine.days), weekly.parse_time(routine.time)
    return weekly.next_occurrence(after, days, minutes, routine.zone)


def queue_due_routines(controller: Controller) -> None:
    with controller.read() as db:
        due = set(db.scalars(select(Routine.employee_id).where(Routine.next_at <= db.now)))
        if due and is_frozen(db):
            return
    for employee_id in due:
        with controller.write() as db:
            if employee := db.get(Employee, employee_id):
                for routine in routines_of(db, employee_id):
                    _queue_occurrences(db, employee, routine)
                consider(db, employee)


def _queue_occurrences(db: Transaction, employee: Employee, routine: Routine) -> None:
    """Queuing an occurrence and moving on to the next are one step, so each is queued once."""
    while (due := routine.next_at) and due <= db.now:
        routine.next_at = occurrence_after(routine, due)
        if employee.state is not EmployeeState.OFFBOARDED:
            when = f"{due.astimezone(ZoneInfo(routine.zone)):%a %Y-%m-%d %H:%M} {routine.zone}"
            text = f"Your routine {routine.title!r}, due {when}:\n{routine.brief}"
            cause, source = Cause.ROUTINE, routine.id
            db.add(Wake(employee_id=employee.id, cause=cause, at=due, text=text, source=source))
