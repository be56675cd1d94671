"""After a restore from a backup, what was waiting or running may have been done since."""

from sqlalchemy import delete, func, select, update

from fleet.backups.copying import count_on_from
from fleet.employees.tables import Employee
from fleet.events.publish import tell_manager
from fleet.journal.chain import CONTROLLER
from fleet.signals import RestoredFromBackup
from fleet.store.base import Table
from fleet.store.database import Transaction
from fleet.work import waking
from fleet.work.conversations import messages_behind
from fleet.work.decision import Cause
from fleet.work.routines import occurrence_after
from fleet.work.tables import Message, Routine, SessionState, Wake, WorkSession

PERHAPS_DONE = "This comes from a restored backup. Check whether it has been done already:\n"
MESSAGES_NAMED = 20


def repeat_nothing(db: Transaction, _: RestoredFromBackup) -> None:
    """Events are kept, but wake nobody; missed routines are passed over."""
    db.execute(delete(Wake).where(Wake.cause.in_([Cause.ROUTINE, Cause.CONTINUATION])))
    db.execute(update(Wake).values(dormant=True))
    for state in (SessionState.QUEUED, SessionState.OPEN):
        for session in db.scalars(select(WorkSession).filter_by(state=state)).all():
            employee = db.get_one(Employee, session.employee_id)
            waking.stop(db, employee, session, CONTROLLER, force=True)
    _set_messages_aside(db)
    db.execute(update(Wake).values(text=PERHAPS_DONE + Wake.text))
    for routine in db.scalars(select(Routine).where(Routine.next_at <= db.now)).all():
        routine.next_at = occurrence_after(routine, db.now)
    _skip_spent_message_ids(db)


def _set_messages_aside(db: Transaction) -> None:
    """Only the workspace knows which were answered, so it is asked to send the others again."""
    waiting = select(Wake).filter_by(cause=Cause.MESSAGE)
    for employee_id in db.scalars(waiting.with_only_columns(Wake.employee_id).distinct()).all():
        employee = db.get_one(Employee, employee_id)
        own = db.scalars(waiting.filter_by(employee_id=employee_id)).all()
        ids = [str(message.id) for message in messages_behind(db, own)]
        named = ", ".join(ids[:MESSAGES_NAMED]) + (" and more" if ids[MESSAGES_NAMED:] else "")
        text = (
            f"The fleet was restored from a backup in which {len(ids)} message(s) still waited "
            f"for {employee.name}: {named}. Send again any that has had no reply."
        )
        tell_manager(db, employee, "messages-set-aside", text)
    db.execute(delete(Wake).filter_by(cause=Cause.MESSAGE))


def _skip_spent_message_ids(db: Transaction) -> None:
    """The workspace holds ids from after the backup, and would match new replies to those."""
    beyond_any = max(db.scalar(select(func.max(Message.id))) or 0, int(db.now.timestamp() * 1000))
    count_on_from(db.connection(), Table.metadata.tables[Message.__tablename__], beyond_any)
