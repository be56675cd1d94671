"""Reading events in order from a cursor.

Writers take turns, so events become visible in the order of their ids and a cursor skips none.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import func, select

from core.errors import Refusal
from fleet.customers.tables import Customer
from fleet.employees.tables import Employee
from fleet.events.tables import Horizon, StoredEvent
from fleet.store.database import Transaction

MAX_CURSOR = 2**63 - 1


class CursorExpired(Refusal):
    status = 410


class Envelope(BaseModel):
    id: str = Field(description="The same in every copy of this event, and in no other event.")
    cursor: int
    type: str
    timestamp: datetime
    customer: str
    customer_id: str
    employee: str | None
    employee_id: str | None
    data: dict[str, Any]


class Page(BaseModel):
    events: list[Envelope]
    cursor: int = Field(description="Pass this as `after` to go on.")


@dataclass(frozen=True)
class Selection:
    customer_id: str | None = None
    employee_id: str | None = None
    types: Sequence[str] = ()
    # Leaves out the events of every other conversation.
    only_chat: str | None = None


def newest_cursor(db: Transaction) -> int:
    stored = db.scalar(select(func.max(StoredEvent.id))) or 0
    return max(stored, db.scalar(select(func.max(Horizon.cursor))) or 0)


def require_kept(db: Transaction, customer_id: str | None, after: int) -> None:
    """0 asks for whatever is kept. Any other cursor promises that nothing is left out."""
    horizons = select(func.max(Horizon.cursor))
    if customer_id:
        horizons = horizons.where(Horizon.customer_id == customer_id)
    if 0 < after < (db.scalar(horizons) or 0):
        raise CursorExpired(
            f"some events after cursor {after} are no longer kept; start again from cursor 0"
        )


def read_page(db: Transaction, selection: Selection, after: int | None, limit: int) -> Page:
    """The events after a cursor or, without one, the newest."""
    query = (
        select(StoredEvent, Customer.name, Employee.name)
        .join(Customer, Customer.id == StoredEvent.customer_id)
        .outerjoin(Employee, Employee.id == StoredEvent.employee_id)
        .limit(limit)
    )
    if selection.customer_id:
        query = query.where(StoredEvent.customer_id == selection.customer_id)
    if selection.employee_id:
        query = query.where(StoredEvent.employee_id == selection.employee_id)
    if selection.types:
        query = query.where(StoredEvent.type.in_(selection.types))
    if selection.only_chat:
        chat = StoredEvent.data["conversation"].as_string()
        query = query.where(func.coalesce(chat, selection.only_chat) == selection.only_chat)
    if after is None:
        rows = db.execute(query.order_by(StoredEvent.id.desc())).all()[::-1]
    else:
        rows = db.execute(query.where(StoredEvent.id > after).order_by(StoredEvent.id)).all()
    events = [_envelope(*row) for row in rows]
    if after is not None and len(events) == limit:
        return Page(events=events, cursor=events[-1].cursor)
    # Passing over what did not match keeps a narrow reader's cursor from expiring.
    return Page(events=events, cursor=newest_cursor(db))


def _envelope(event: StoredEvent, customer: str, employee: str | None) -> Envelope:
    # A database restored from a backup hands out cursors again; the time keeps ids apart.
    origin = f"{event.customer_id} {event.id} {event.at.isoformat()}"
    return Envelope(
        id=f"evt_{hashlib.sha256(origin.encode()).hexdigest()[:24]}",
        cursor=event.id,
        type=event.type,
        timestamp=event.at,
        customer=customer,
        customer_id=event.customer_id,
        employee=employee,
        employee_id=event.employee_id,
        data=event.data,
    )
