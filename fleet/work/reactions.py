"""How an employee's work follows what other subjects do to it."""

from dataclasses import replace

from sqlalchemy import bindparam, select

from fleet.employees.tables import Employee, Halt
from fleet.employees.terms import Terms
from fleet.machines.lookup import acting_employee
from fleet.signals import (
    EmployeeHalted,
    EmployeeKeysRevoked,
    EmployeeResumed,
    MachineConnected,
    TermsSet,
)
from fleet.store.database import Transaction
from fleet.usage.keys import KeyReady
from fleet.work import closing, tool_groups
from fleet.work.activity import open_session, shifts_of
from fleet.work.scheduler import HALT_WORDS, consider
from fleet.work.shifts import Shift, parse_shifts
from fleet.work.tables import Schedule, Wake

_ANY_WORK = select(Wake.id).where(Wake.employee_id == bindparam("employee")).limit(1)


def shifts_after(schedule: Schedule, terms: Terms) -> tuple[Shift, ...]:
    """A new time zone alone moves the present shifts to it."""
    if terms.shifts is not None:
        return parse_shifts(terms.shifts, terms.time_zone or schedule.zone)
    return tuple(replace(each, zone=terms.time_zone or each.zone) for each in shifts_of(schedule))


def terms_set(db: Transaction, signal: TermsSet) -> None:
    employee, terms = signal.employee, signal.terms
    tool_groups.check_names(db.controller, terms.tool_groups or ())
    if signal.hiring:
        db.add(Schedule(employee_id=employee.id, shifts=[], zone=employee.customer.time_zone))
    schedule = db.get_one(Schedule, employee.id)
    schedule.shifts = [str(shift) for shift in shifts_after(schedule, terms)]
    schedule.zone = terms.time_zone or schedule.zone
    if terms.on_call is not None:
        schedule.on_call = terms.on_call
    if not signal.hiring:
        consider(db, employee)


def halted(db: Transaction, signal: EmployeeHalted) -> None:
    if signal.reason is Halt.MOVING:
        # Its computer is about to go, and may never say how the session ended.
        _abandon(db, signal.employee, HALT_WORDS[signal.reason])
    elif session := open_session(db, signal.employee.id):
        session.stopping = True


def keys_revoked(db: Transaction, signal: EmployeeKeysRevoked) -> None:
    _abandon(db, signal.employee, "its keys were revoked")


def _abandon(db: Transaction, employee: Employee, why: str) -> None:
    if session := open_session(db, employee.id):
        session.stopping = True
        closing.abandon(db, employee, session, why)


def may_work(db: Transaction, signal: EmployeeResumed | KeyReady) -> None:
    consider(db, signal.employee)


def connected(db: Transaction, signal: MachineConnected) -> None:
    # After a restart every machine connects at once, and most have nothing to do.
    any_work = db.connection().scalar(_ANY_WORK, {"employee": signal.machine.employee_id})
    if any_work and (employee := acting_employee(db, signal.machine)):
        consider(db, employee, connecting=True)
