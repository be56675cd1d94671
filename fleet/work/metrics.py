from collections.abc import Iterator

from prometheus_client import Histogram, Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from sqlalchemy import func, select

from fleet.store.database import Transaction
from fleet.work.tables import SessionState, Wake, WorkSession

WAKE_SECONDS = Histogram(
    "fleet_session_start_seconds", "From opening a session to the report that its runner started."
)


def collect(db: Transaction) -> Iterator[Metric]:
    running = select(func.count()).where(WorkSession.state == SessionState.OPEN)
    yield GaugeMetricFamily("fleet_sessions_open", "Open sessions.", db.scalar(running))
    ended = CounterMetricFamily("fleet_sessions_ended", "Ended sessions.", labels=["outcome"])
    for outcome, count in db.execute(
        select(WorkSession.outcome, func.count()).group_by(WorkSession.outcome)
    ):
        if outcome:
            ended.add_metric([outcome], count)
    yield ended
    waiting = GaugeMetricFamily("fleet_wakes_waiting", "What awaits a session.", labels=["cause"])
    for cause, count in db.execute(
        select(Wake.cause, func.count()).where(Wake.session_id.is_(None)).group_by(Wake.cause)
    ):
        waiting.add_metric([cause], count)
    yield waiting
