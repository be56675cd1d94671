"""Acts on the decision to wake.

`consider` runs in every transaction that could change the decision, and notes when the clock next
will. Nothing looks at an employee for whom nothing waits.
"""

import logging
from collections.abc import Sequence
from datetime import timedelta

from sqlalchemy import func, select

from fleet.controller import Controller
from fleet.employees.tables import Employee, Halt
from fleet.events.publish import tell_manager
from fleet.machines.lookup import computer_of, push_state
from fleet.machines.tables import Machine
from fleet.store.database import Transaction
from fleet.usage import keys, ledger
from fleet.work import closing, weekly
from fleet.work.activity import open_session, shifts_of
from fleet.work.conversations import messages_behind
from fleet.work.decision import (
    ON_CALL_WAKES_A_DAY,
    Cause,
    PastSession,
    Purpose,
    Record,
    Rest,
    Waiting,
    decide,
)
from fleet.work.opening import open_for
from fleet.work.tables import Schedule, SessionState, Wake, WorkSession

# With the longest messages, this many still fit one frame of the link.
MAX_HANDED = 30
OFFLINE_LOOK = timedelta(seconds=5)
SILENT_COMPUTER_S = 300
OVERRUN = timedelta(minutes=15)
HALT_WORDS = {
    Halt.DELETING: "its customer is being deleted",
    Halt.OFFBOARDED: "it is offboarded",
    Halt.HIRING: "it is still being hired",
    Halt.LOCKED: "its customer is locked",
    Halt.SUSPENDED: "it is suspended",
    Halt.PAUSED: "it is paused",
    Halt.MOVING: "its computer is being replaced",
}

log = logging.getLogger(__name__)


def waiting_wakes(db: Transaction, employee_id: str) -> Sequence[Wake]:
    waiting = select(Wake).filter_by(employee_id=employee_id, session_id=None)
    return db.scalars(waiting.order_by(Wake.at, Wake.id)).all()


def obstacle(db: Transaction, employee: Employee) -> str | None:
    settings = db.controller.settings
    if employee.halts:
        return HALT_WORDS[employee.halts[0]]
    if employee.tier not in settings.tiers or employee.role not in settings.roles:
        return "its tier or role is no longer in the settings"
    return keys.why_unusable(db, employee)


def read_record(db: Transaction, employee: Employee, wakes: Sequence[Wake]) -> Record:
    schedule = db.get_one(Schedule, employee.id)
    recent = db.execute(
        select(WorkSession.purpose, WorkSession.opened_at, WorkSession.ended_at).where(
            WorkSession.employee_id == employee.id,
            WorkSession.ended_at > db.now - timedelta(days=2),
            WorkSession.purpose.in_([Purpose.ON_CALL, Purpose.ROUTINES]),
        )
    )
    return Record(
        waiting=[Waiting(w.id, w.cause, w.urgent, w.conversation, w.dormant) for w in wakes],
        obstacle=obstacle(db, employee),
        at_cap=ledger.at_cap(db, employee),
        retry_at=schedule.retry_at,
        shifts=shifts_of(schedule),
        on_call=schedule.on_call,
        customer_zone=employee.customer.time_zone,
        recent=[PastSession(kind, start, end) for kind, start, end in recent if start and end],
    )


def consider(db: Transaction, employee: Employee, *, connecting: bool = False) -> None:
    """Open a session if one is due, or pass new messages to the one that is open."""
    schedule = db.get_one(Schedule, employee.id)
    schedule.look_at = None
    computer = computer_of(db, employee.id)
    if session := open_session(db, employee.id):
        if computer and computer.id == session.machine_id:
            _pass_on_messages(db, session, computer)
            return
        closing.abandon(db, employee, session, "its computer was replaced")
    if not (wakes := waiting_wakes(db, employee.id)):
        return
    decision = decide(read_record(db, employee, wakes), db.now)
    key = keys.key_of(db, employee.id)
    if isinstance(decision, Rest):
        schedule.look_at = decision.until
        if decision.on_call_used_up:
            _tell_of_used_calls(db, employee, schedule)
    elif key and computer and (connecting or db.controller.hub.is_connected(computer.id)):
        by_id = {wake.id: wake for wake in wakes}
        open_for(db, employee, computer, key, decision.purpose, [by_id[i] for i in decision.wakes])
        db.announce(closing.work_topic(employee.id))
    else:
        # A session left for an absent computer would start whenever that came back, shift or not.
        schedule.look_at = db.now + OFFLINE_LOOK


def _pass_on_messages(db: Transaction, session: WorkSession, computer: Machine) -> None:
    """Messages that were waiting when it opened have sessions of their own coming, in order."""
    if session.command or session.stopping:
        return
    handed = db.execute(select(func.count()).where(Wake.session_id == session.id)).scalar_one()
    queued_chats: set[str | None] = set()
    for wake in waiting_wakes(db, session.employee_id):
        if wake.cause is not Cause.MESSAGE:
            continue
        if not wake.late or wake.conversation in queued_chats or handed >= MAX_HANDED:
            queued_chats.add(wake.conversation)
            continue
        wake.session_id = session.id
        messages_behind(db, [wake])[0].session_id = session.id
        handed += 1
        push_state(db, computer.id)


def _tell_of_used_calls(db: Transaction, employee: Employee, schedule: Schedule) -> None:
    if schedule.on_call_notice_until is None or schedule.on_call_notice_until <= db.now:
        schedule.on_call_notice_until = weekly.next_midnight(db.now, employee.customer.time_zone)
        text = (
            f"{employee.name} has had its {ON_CALL_WAKES_A_DAY} on-call wakes of the day. "
            "Urgent events now wait for midnight or its next shift."
        )
        tell_manager(db, employee, "on-call-used-up", text)


def wake_those_due(controller: Controller) -> None:
    with controller.read() as db:
        due = db.scalars(select(Schedule.employee_id).where(Schedule.look_at <= db.now)).all()
    for employee_id in due:
        try:
            with controller.write() as db:
                if employee := db.get(Employee, employee_id):
                    consider(db, employee)
        except Exception:
            log.exception("could not consider waking %s", employee_id)


def close_lost_sessions(controller: Controller) -> None:
    """Sessions that are past their time, and whose computers will not say that they ended."""
    with controller.read() as db:
        overdue = db.scalars(
            select(WorkSession.employee_id).where(
                WorkSession.state == SessionState.OPEN, WorkSession.deadline < db.now
            )
        ).all()
    for employee_id in overdue:
        with controller.write() as db:
            if (session := open_session(db, employee_id)) and (why := _why_lost(db, session)):
                employee = db.get_one(Employee, employee_id)
                closing.abandon(db, employee, session, why)
                consider(db, employee)


def _why_lost(db: Transaction, session: WorkSession) -> str | None:
    hub, computer = db.controller.hub, db.get(Machine, session.machine_id)
    if session.deadline is None or session.deadline >= db.now:
        return None
    if computer is None or hub.silence_s(computer.id) > SILENT_COMPUTER_S:
        return "its computer stopped answering"
    # A computer that has only just come back may still be sending the session's end.
    could_report_since = max(session.deadline, computer.connected_at or db.now)
    if hub.is_connected(computer.id) and db.now - could_report_since > OVERRUN:
        return "its computer did not end it in time"
    return None
