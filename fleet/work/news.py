"""News waits for the next session, and wakes nobody."""

from sqlalchemy import delete, select, update

from fleet.employees.tables import Employee
from fleet.store.database import Transaction
from fleet.work.tables import News, WorkSession
from fleet.work.texts import MAX_EVENT_CHARS, cut, tidy

NEWS_A_SESSION = 20


def leave_news(db: Transaction, employee: Employee, text: str) -> None:
    db.add(News(employee_id=employee.id, text=cut(tidy(text), MAX_EVENT_CHARS)))


def hand_over_news(db: Transaction, session: WorkSession) -> list[str]:
    waiting = select(News).where(News.employee_id == session.employee_id).order_by(News.id)
    items = db.scalars(waiting.limit(NEWS_A_SESSION)).all()
    for item in items:
        item.session_id = session.id
    return [item.text for item in items]


def settle_news(db: Transaction, session: WorkSession, was_read: bool) -> None:
    handed = (News.employee_id == session.employee_id, News.session_id == session.id)
    change = delete(News) if was_read else update(News).values(session_id=None)
    db.execute(change.where(*handed))
