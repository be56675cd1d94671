"""Removing old events. One that a webhook has yet to take is kept, however old."""

from datetime import timedelta

from sqlalchemy import delete, or_, select

from fleet.controller import Controller
from fleet.events.settings import EventSettings
from fleet.events.tables import Horizon, StoredEvent, Webhook
from fleet.store.database import Transaction

EVENTS_A_TRANSACTION = 2000


def remove_old_events(controller: Controller) -> None:
    while True:
        with controller.write() as db:
            if _remove_some(db) < EVENTS_A_TRANSACTION:
                return


def _remove_some(db: Transaction) -> int:
    kept = timedelta(days=db.controller.settings.table(EventSettings).keep_days)
    old = db.execute(
        select(StoredEvent.id, StoredEvent.customer_id)
        .outerjoin(Webhook, Webhook.customer_id == StoredEvent.customer_id)
        .where(StoredEvent.at < db.now - kept)
        .where(or_(Webhook.cursor.is_(None), StoredEvent.id <= Webhook.cursor))
        .order_by(StoredEvent.at, StoredEvent.id)
        .limit(EVENTS_A_TRANSACTION)
    ).all()
    newest = {
        customer_id: event_id for event_id, customer_id in sorted(old, key=lambda row: row.id)
    }
    for customer_id, event_id in newest.items():
        horizon = db.get(Horizon, customer_id) or Horizon(customer_id=customer_id, cursor=0)
        horizon.cursor = max(horizon.cursor, event_id)
        db.add(horizon)
    db.execute(delete(StoredEvent).where(StoredEvent.id.in_([event_id for event_id, _ in old])))
    return len(old)
