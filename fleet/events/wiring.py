from collections.abc import Iterator

from prometheus_client import Metric
from sqlalchemy import func, select

from fleet.customers.tables import Customer
from fleet.events import delivery, retention, routes, webhook_routes
from fleet.events.publish import EVENTS_TOPIC
from fleet.events.settings import EventSettings
from fleet.events.tables import StoredEvent, Webhook
from fleet.metrics import gauge
from fleet.store.database import Transaction
from fleet.subject import Chore, Subject

FAILURES_WORTH_TELLING = 5


def _troubles(db: Transaction) -> Iterator[str]:
    failing = select(Customer.name, Webhook).join(Webhook)
    for name, webhook in db.execute(failing.where(Webhook.failures >= FAILURES_WORTH_TELLING)):
        yield f"{name}'s webhook has failed {webhook.failures} times: {webhook.last_error}"


def _metrics(db: Transaction) -> Iterator[Metric]:
    waiting = select(func.count()).where(
        StoredEvent.customer_id == Webhook.customer_id, StoredEvent.id > Webhook.cursor
    )
    meaning = "Events that a webhook has yet to take."
    yield gauge("fleet_webhook_events_waiting", meaning, [], db.execute(waiting))


subject = Subject(
    routers=[routes.router, webhook_routes.router],
    settings=[EventSettings],
    chores=[
        Chore(delivery.deliver_events, delivery.LOOK_AGAIN_S, topic=EVENTS_TOPIC),
        Chore(retention.remove_old_events, 3600),
    ],
    troubles=[_troubles],
    metrics=[_metrics],
)
