"""After a restore from a backup, what was waiting or running has probably been done since."""

from sqlalchemy import delete, select, update

from fleet.employees.tables import Employee
from fleet.journal.chain import CONTROLLER
from fleet.signals import RestoredFromBackup
from fleet.store.database import Transaction
from fleet.work import waking
from fleet.work.decision import Cause
from fleet.work.routines import occurrence_after
from fleet.work.tables import Routine, SessionState, Wake, WorkSession


def repeat_nothing(db: Transaction, _: RestoredFromBackup) -> None:
    """Messages and events are kept, but wake nobody; missed routines are passed over."""
    db.execute(delete(Wake).where(Wake.cause.in_([Cause.ROUTINE, Cause.CONTINUATION])))
    db.execute(update(Wake).values(dormant=True))
    for state in (SessionState.QUEUED, SessionState.OPEN):
        for session in db.scalars(select(WorkSession).filter_by(state=state)).all():
            employee = db.get_one(Employee, session.employee_id)
            waking.stop(db, employee, session, CONTROLLER, force=True)
    for routine in db.scalars(select(Routine).where(Routine.next_at <= db.now)).all():
        routine.next_at = occurrence_after(routine, db.now)
