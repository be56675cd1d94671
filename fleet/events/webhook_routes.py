from pydantic import Field
from sqlalchemy import select

from fleet.access.caller import Caller
from fleet.access.tables import Scope
from fleet.customers.lookup import find_customer
from fleet.customers.tables import Customer
from fleet.errors import Forbidden
from fleet.events.feed import MAX_CURSOR
from fleet.events.publish import EVENTS_TOPIC
from fleet.events.tables import Webhook
from fleet.events.webhooks import (
    WebhookView,
    checked_url,
    describe,
    require_webhook,
    rotate_secret,
    set_webhook,
)
from fleet.journal.chain import record
from fleet.routing import Anyone, TheController, api_router
from fleet.settings import Strict
from fleet.store.database import Transaction

router = api_router("events")


class WebhookAddress(Strict):
    url: str = Field(max_length=2000)
    after: int | None = Field(None, ge=0, le=MAX_CURSOR, description="Deliver from this cursor.")


def _managed_customer(db: Transaction, caller: Caller, reference: str) -> Customer:
    if caller.scope not in (Scope.OPERATOR, Scope.WORKSPACE):
        raise Forbidden("only an operator or the workspace may change a webhook")
    return find_customer(db, caller, reference)


@router.get("/webhooks")
def list_webhooks(controller: TheController, caller: Anyone) -> list[WebhookView]:
    with controller.read() as db:
        hooked = select(Customer).join(Webhook).where(caller.own(Customer.id))
        return [describe(db, customer) for customer in db.scalars(hooked.order_by(Customer.name))]


@router.get("/customers/{customer}/webhook")
def show_webhook(controller: TheController, caller: Anyone, customer: str) -> WebhookView:
    with controller.read() as db:
        return describe(db, find_customer(db, caller, customer))


@router.put("/customers/{customer}/webhook")
def put_webhook(
    controller: TheController, caller: Anyone, customer: str, body: WebhookAddress
) -> WebhookView:
    """A new webhook starts at the present. An existing one keeps its secret and its place."""
    url = checked_url(body.url, controller.settings.public_ranges)
    with controller.write() as db:
        found = _managed_customer(db, caller, customer)
        view = describe(db, found, set_webhook(db, found, url, body.after))
        details = {"origin": view.origin, "cursor": view.cursor}
        record(db, caller.actor, "webhook.set", found.id, found.name, **details)
        return view


@router.post("/customers/{customer}/webhook/rotate")
def rotate_webhook_secret(controller: TheController, caller: Anyone, customer: str) -> WebhookView:
    """Deliveries are signed with the former secret too, for 24 hours."""
    with controller.write() as db:
        found = _managed_customer(db, caller, customer)
        record(db, caller.actor, "webhook.rotate", found.id, found.name)
        return describe(db, found, rotate_secret(db, require_webhook(db, found)))


@router.post("/customers/{customer}/webhook/retry")
def retry_webhook(controller: TheController, caller: Anyone, customer: str) -> WebhookView:
    """Try a failing webhook now, rather than when its delay is over."""
    with controller.write() as db:
        found = _managed_customer(db, caller, customer)
        require_webhook(db, found).retry_at = None
        record(db, caller.actor, "webhook.retry", found.id, found.name)
        db.announce(EVENTS_TOPIC)
        return describe(db, found)


@router.delete("/customers/{customer}/webhook", status_code=204)
def remove_webhook(controller: TheController, caller: Anyone, customer: str) -> None:
    with controller.write() as db:
        found = _managed_customer(db, caller, customer)
        db.delete(require_webhook(db, found))
        record(db, caller.actor, "webhook.remove", found.id, found.name)
