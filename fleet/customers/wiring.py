from collections.abc import Iterator

from prometheus_client import Metric
from sqlalchemy import func, select

from fleet.customers import routes
from fleet.customers.tables import Customer, CustomerState
from fleet.metrics import gauge
from fleet.store.database import Transaction
from fleet.subject import Subject


def _metrics(db: Transaction) -> Iterator[Metric]:
    counts = dict.fromkeys(CustomerState, 0)
    counts.update(db.execute(select(Customer.state, func.count()).group_by(Customer.state)).all())
    yield gauge("fleet_customers", "Customers.", ["state"], counts.items())


subject = Subject(routers=[routes.router], metrics=[_metrics])
