"""The ways to wake an employee, and to stop it. Each is part of the caller's transaction."""

from sqlalchemy import delete, func, select

from core.link.work import Outcome
from fleet.employees.tables import Employee
from fleet.errors import Conflict, TooFast
from fleet.machines.lookup import push_to_computers
from fleet.store.base import new_id
from fleet.store.database import Transaction
from fleet.usage import ledger
from fleet.work import closing
from fleet.work.decision import Cause, Purpose
from fleet.work.scheduler import HALT_WORDS, consider
from fleet.work.tables import Message, Schedule, SessionState, Wake, WorkSession
from fleet.work.texts import MAX_EVENT_CHARS, cut, tidy

MAX_WAITING = 1_000


def check_room(db: Transaction, employee: Employee, cause: Cause) -> None:
    """For callers that can be told to come back later."""
    waiting = select(func.count()).where(Wake.employee_id == employee.id, Wake.cause == cause)
    if db.execute(waiting).scalar_one() >= MAX_WAITING:
        raise TooFast(f"{MAX_WAITING:,} of these already wait for {employee.name}; try again later")


def wake(db: Transaction, employee: Employee, text: str, *, urgent: bool = False) -> None:
    """An event. It waits for the next shift, unless it is urgent and the employee is on call."""
    text = cut(tidy(text), MAX_EVENT_CHARS)
    db.add(Wake(employee_id=employee.id, cause=Cause.EVENT, at=db.now, text=text, urgent=urgent))
    consider(db, employee)


def send_message(
    db: Transaction, employee: Employee, author: str, conversation: str, text: str
) -> Message:
    check_room(db, employee, Cause.MESSAGE)
    message = Message(
        employee_id=employee.id, conversation=conversation, author=author, text=text, at=db.now
    )
    db.add(message)
    db.flush()
    _ask(db, employee, Wake(cause=Cause.MESSAGE, conversation=conversation, source=str(message.id)))
    return message


def start_by_hand(
    db: Transaction, employee: Employee, text: str, command: list[str] | None
) -> WorkSession:
    """A command is refused rather than left to run at some unforeseen time, days later."""
    if command and employee.halts:
        raise Conflict(f"{employee.name} cannot work: {HALT_WORDS[employee.halts[0]]}")
    if command and ledger.at_cap(db, employee):
        raise Conflict(f"{employee.name} has reached its monthly cap; a person can raise it")
    check_room(db, employee, Cause.BY_HAND)
    session = WorkSession(
        id=new_id("ses"),
        employee_id=employee.id,
        state=SessionState.QUEUED,
        purpose=Purpose.BY_HAND,
        command=command,
        created_at=db.now,
    )
    db.add(session)
    _ask(db, employee, Wake(cause=Cause.BY_HAND, text=text, source=session.id))
    return session


def _ask(db: Transaction, employee: Employee, asking: Wake) -> None:
    asking.employee_id, asking.at = employee.id, db.now
    db.add(asking)
    # A person who asks is worth another try at once, even during a provider's outage.
    db.get_one(Schedule, employee.id).retry_at = None
    consider(db, employee)


def stop(
    db: Transaction, employee: Employee, session: WorkSession, actor: str, force: bool
) -> None:
    """`force` does not wait for the computer to confirm."""
    if session.state is SessionState.ENDED:
        raise Conflict(f"session {session.id} has already ended")
    session.stopping, session.stopped_by = True, actor
    if session.state is SessionState.QUEUED:
        session.state, session.outcome = SessionState.ENDED, Outcome.STOPPED
        session.ended_at = db.now
        db.execute(delete(Wake).filter_by(employee_id=employee.id, source=session.id))
        db.announce(closing.work_topic(employee.id))
    elif force:
        closing.abandon(db, employee, session, "closed without word from its computer")
        consider(db, employee)
    else:
        push_to_computers(db, employee.id)
