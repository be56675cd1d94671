from collections.abc import Iterator

from prometheus_client import Counter, Histogram, Metric
from sqlalchemy import func, select

from core.link.work import Outcome
from fleet.metrics import gauge
from fleet.store.database import Transaction
from fleet.work.decision import Cause
from fleet.work.tables import SessionState, Wake, WorkSession

WAKE_SECONDS = Histogram(
    "fleet_session_start_seconds", "From opening a session to the report that its runner started."
)
SESSIONS_ENDED = Counter("fleet_sessions_ended", "Work sessions that ended.", ["outcome"])
for _outcome in Outcome:
    SESSIONS_ENDED.labels(_outcome)


def collect(db: Transaction) -> Iterator[Metric]:
    running = select(func.count()).where(WorkSession.state == SessionState.OPEN)
    yield gauge("fleet_sessions_open", "Open work sessions.", [], db.execute(running))
    waiting = select(Wake.cause, func.count()).where(Wake.session_id.is_(None)).group_by(Wake.cause)
    counts = dict.fromkeys(Cause, 0) | dict(db.execute(waiting).all())
    yield gauge("fleet_wakes_waiting", "What waits for a session.", ["cause"], counts.items())
