"""A customer's webhook: its address, its secret and how far it has got."""

import secrets
from base64 import b64encode
from collections.abc import Sequence
from datetime import datetime, timedelta
from ipaddress import IPv4Network

from pydantic import BaseModel, Field
from sqlalchemy import func, select
from yarl import URL

from core.errors import Refusal
from fleet.controller import Controller
from fleet.customers.tables import Customer
from fleet.errors import NotFound
from fleet.events.feed import newest_cursor, require_kept
from fleet.events.publish import EVENTS_TOPIC
from fleet.events.sending import Target
from fleet.events.tables import StoredEvent, Webhook
from fleet.outbound import public_url
from fleet.store.database import Transaction

FORMER_SECRET_SIGNS_FOR = timedelta(hours=24)


class WebhookView(BaseModel):
    name: str = Field(description="The customer's.")
    origin: str = Field(description="The rest of the URL is never shown: it may hold a secret.")
    cursor: int = Field(description="The last event that was taken.")
    waiting: int
    failures: int
    last_error: str | None
    retry_at: datetime | None
    secret: str | None = Field(None, description="Only in the reply to the call that made it.")


def checked_url(text: str, public_ranges: Sequence[IPv4Network]) -> URL:
    url = public_url(text, public_ranges)
    if url.scheme != "https":
        raise Refusal("a webhook's URL must start with https://, since events hold people's text")
    return url


def set_webhook(db: Transaction, customer: Customer, url: URL, after: int | None) -> str | None:
    """Returns the secret if the webhook is new. An existing one keeps its secret and its place."""
    vault, secret = db.controller.vault, None
    webhook = db.get(Webhook, customer.id)
    if webhook is None:
        secret = _new_secret()
        webhook = Webhook(
            customer_id=customer.id, sealed_secret=vault.seal(secret), cursor=newest_cursor(db)
        )
    if after is not None:
        if after > newest_cursor(db):
            raise Refusal(f"no event has reached cursor {after} yet")
        require_kept(db, customer.id, after)
        webhook.cursor = after
    webhook.sealed_url = vault.seal(str(url))
    webhook.failures, webhook.last_error, webhook.retry_at = 0, None, None
    db.add(webhook)
    db.announce(EVENTS_TOPIC)
    return secret


def rotate_secret(db: Transaction, webhook: Webhook) -> str:
    secret = _new_secret()
    webhook.sealed_former_secret, webhook.rotated_at = webhook.sealed_secret, db.now
    webhook.sealed_secret = db.controller.vault.seal(secret)
    return secret


def require_webhook(db: Transaction, customer: Customer) -> Webhook:
    if webhook := db.get(Webhook, customer.id):
        return webhook
    raise NotFound(f"{customer.name} has no webhook; set one with `fleet webhook set`")


def target_of(controller: Controller, webhook: Webhook) -> Target:
    sealed = [webhook.sealed_secret]
    now = controller.clock.now()
    overlapping = webhook.rotated_at and now < webhook.rotated_at + FORMER_SECRET_SIGNS_FOR
    if overlapping and webhook.sealed_former_secret:
        sealed.append(webhook.sealed_former_secret)
    unseal = controller.vault.unseal
    return Target(unseal(webhook.sealed_url), [unseal(secret) for secret in sealed])


def describe(db: Transaction, customer: Customer, secret: str | None = None) -> WebhookView:
    webhook = require_webhook(db, customer)
    waiting = select(func.count()).where(
        StoredEvent.customer_id == customer.id, StoredEvent.id > webhook.cursor
    )
    return WebhookView(
        name=customer.name,
        origin=str(URL(db.controller.vault.unseal(webhook.sealed_url)).origin()),
        cursor=webhook.cursor,
        waiting=db.scalar(waiting) or 0,
        failures=webhook.failures,
        last_error=webhook.last_error,
        retry_at=webhook.retry_at,
        secret=secret,
    )


def _new_secret() -> str:
    return f"whsec_{b64encode(secrets.token_bytes(32)).decode()}"
