from collections.abc import Iterator

from prometheus_client import Metric
from sqlalchemy import func, select

from fleet.metrics import gauge
from fleet.operations import routes, runner
from fleet.operations.engine import OPERATIONS_TOPIC
from fleet.operations.tables import Operation
from fleet.store.database import Transaction
from fleet.subject import Chore, Subject


def _metrics(db: Transaction) -> Iterator[Metric]:
    counts = select(Operation.kind, Operation.state, func.count()).group_by("kind", "state")
    yield gauge(
        "fleet_operations", "Operations of the last 30 days.", ["kind", "state"], db.execute(counts)
    )


subject = Subject(
    routers=[routes.router],
    chores=[Chore(runner.start_due, 2, OPERATIONS_TOPIC), Chore(runner.forget_finished, 30)],
    metrics=[_metrics],
)
