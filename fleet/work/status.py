"""What `fleet employee show` and `fleet status` say of an employee's work."""

from collections import Counter
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from sqlalchemy import func, select

from fleet.employees.tables import Employee, EmployeeState
from fleet.machines.lookup import computer_of
from fleet.store.database import Transaction
from fleet.usage import ledger
from fleet.work.activity import next_shift_at, open_session
from fleet.work.decision import Cause, Rest, decide
from fleet.work.legacy import awaiting_review
from fleet.work.reports import PROGRESS_SHOWN
from fleet.work.routines import routines_of
from fleet.work.scheduler import read_record, waiting_wakes
from fleet.work.shifts import next_on_shift
from fleet.work.tables import Progress, Schedule, Wake

LONG_WAIT = timedelta(minutes=15)
MAX_TROUBLES = 20


def describe(db: Transaction, employee: Employee) -> dict[str, Any]:
    schedule = db.get_one(Schedule, employee.id)
    wakes = waiting_wakes(db, employee.id)
    session = open_session(db, employee.id)
    rest = resting(db, employee)
    progress = db.get(Progress, employee.id)
    is_fresh = progress and db.now - progress.at < PROGRESS_SHOWN
    return {
        "shifts": schedule.shifts,
        "on_call": schedule.on_call,
        "session": session.id if session else None,
        "not_working_because": rest.why if rest else None,
        "next_work_at": rest.until if rest else None,
        "next_shift_at": next_shift_at(db, employee),
        "waiting": dict(Counter(wake.cause.value for wake in wakes)),
        "spent_usd": ledger.spent_nano(db, employee.id) / ledger.NANO,
        "working_on": {"at": progress.at, **progress.working_on} if progress and is_fresh else None,
        "awaiting_review": [version.name for version in awaiting_review(db, employee.id)],
    }


def resting(db: Transaction, employee: Employee) -> Rest | None:
    """Why it is not working now and when it next will, or None during a session."""
    if open_session(db, employee.id):
        return None
    record = read_record(db, employee, waiting_wakes(db, employee.id))
    decision = decide(record, db.now)
    computer = computer_of(db, employee.id)
    if not record.obstacle and not (computer and db.controller.hub.is_connected(computer.id)):
        return Rest("its computer is not connected")
    if not isinstance(decision, Rest):
        return Rest("its session is about to open", db.now)
    if decision.until or record.obstacle or record.at_cap:
        return decision
    due = [routine.next_at for routine in routines_of(db, employee.id) if routine.next_at]
    return Rest(decision.why, next_on_shift(record.shifts, min(due)) if due else None)


def troubles(db: Transaction) -> Iterator[str]:
    """People who wait for a reply, unless someone has halted the employee on purpose."""
    unanswered = (
        select(Wake.employee_id, func.count())
        .where(Wake.cause == Cause.MESSAGE, Wake.session_id.is_(None), Wake.at < db.now - LONG_WAIT)
        .join(Employee)
        .where(~Employee.paused, ~Employee.suspended, Employee.state == EmployeeState.EMPLOYED)
        .group_by(Wake.employee_id)
        .order_by(func.min(Wake.at).desc())
    )
    for employee_id, count in db.execute(unanswered.limit(MAX_TROUBLES)).all():
        employee = db.get_one(Employee, employee_id)
        if employee.active and (rest := resting(db, employee)):
            yield f"{count} message(s) to {employee.full_name} wait for a reply: {rest.why}"
