"""Delivering each customer's events to its webhook: in order, and until each is taken.

The cursor moves after an event was taken, so a crash can repeat an event but never skip one.
Each customer has a task of its own, so a slow receiver delays nobody else.
"""

import asyncio
import logging
import random
from contextlib import suppress
from datetime import timedelta

import aiohttp
from sqlalchemy import exists, or_, select

from fleet.controller import Controller
from fleet.events.feed import Envelope, Selection, read_page
from fleet.events.publish import EVENTS_TOPIC
from fleet.events.sending import Target, send
from fleet.events.settings import EventSettings
from fleet.events.tables import StoredEvent, Webhook
from fleet.events.webhooks import target_of
from fleet.outbound import public_session

USER_AGENT = "vezoft-fleet-webhooks"
LOOK_AGAIN_S = 1.0
MAX_RETRY_DELAY_S = 600
CUSTOMERS_AT_ONCE = 256

log = logging.getLogger(__name__)


def retry_delay(failures: int, rng: random.Random) -> timedelta:
    return timedelta(
        seconds=min(MAX_RETRY_DELAY_S, 2 ** min(failures - 1, 16)) * rng.uniform(0.5, 1.5)
    )


def deliver_events(controller: Controller) -> None:
    """Returns when nothing is due."""
    if _due_customers(controller):
        asyncio.run(_deliver(controller))


def _due_customers(controller: Controller) -> list[str]:
    waiting = exists().where(
        StoredEvent.customer_id == Webhook.customer_id, StoredEvent.id > Webhook.cursor
    )
    with controller.read() as db:
        due = or_(Webhook.retry_at.is_(None), Webhook.retry_at <= db.now)
        return list(
            db.scalars(select(Webhook.customer_id).where(due, waiting).order_by(Webhook.failures))
        )


async def _deliver(controller: Controller) -> None:
    """This loop is the chore's own, so its short transactions hold up nothing else."""
    loop, changed = asyncio.get_running_loop(), asyncio.Event()
    serving: set[str] = set()
    settings = controller.settings.table(EventSettings)

    async def serve(customer_id: str) -> None:
        while await _deliver_next(controller, session, customer_id):
            pass
        serving.remove(customer_id)
        changed.set()

    with controller.topics.listening(EVENTS_TOPIC, lambda: loop.call_soon_threadsafe(changed.set)):
        session = public_session(
            controller.settings.public_ranges,
            USER_AGENT,
            settings.webhook_timeout_s,
            settings.webhook_ca_file,
        )
        async with session, asyncio.TaskGroup() as tasks:
            while (due := _due_customers(controller)) or serving:
                for customer_id in due:
                    if customer_id not in serving and len(serving) < CUSTOMERS_AT_ONCE:
                        serving.add(customer_id)
                        tasks.create_task(serve(customer_id))
                with suppress(TimeoutError):
                    await asyncio.wait_for(changed.wait(), LOOK_AGAIN_S)
                changed.clear()


async def _deliver_next(
    controller: Controller, session: aiohttp.ClientSession, customer_id: str
) -> bool:
    with controller.read() as db:
        webhook = db.get(Webhook, customer_id)
        events = webhook and read_page(db, Selection(customer_id), webhook.cursor, 1).events
    if not webhook or not events:
        return False
    problem = await _attempt(controller, session, target_of(controller, webhook), events[0])
    _record_attempt(controller, webhook, events[0].cursor, problem)
    return problem is None


async def _attempt(
    controller: Controller, session: aiohttp.ClientSession, target: Target, event: Envelope
) -> str | None:
    try:
        return await send(session, target, event, controller.clock.now())
    except Exception as error:
        # One customer's receiver must not stop the others' deliveries.
        log.error("the webhook of %s failed with %s", event.customer, type(error).__name__)
        return "the controller could not send to it"


def _record_attempt(
    controller: Controller, used: Webhook, cursor: int, problem: str | None
) -> None:
    with controller.write() as db:
        webhook = db.get(Webhook, used.customer_id)
        if not webhook or (webhook.sealed_url, webhook.cursor) != (used.sealed_url, used.cursor):
            return  # Someone has changed it meanwhile.
        webhook.last_error = problem
        if problem is None:
            webhook.cursor, webhook.failures, webhook.retry_at = cursor, 0, None
        else:
            webhook.failures += 1
            webhook.retry_at = db.now + retry_delay(webhook.failures, random.Random())
