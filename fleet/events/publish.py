"""Telling the workspace, in the transaction in which the thing happens."""

from typing import ClassVar

from pydantic import BaseModel

from fleet.employees.tables import Employee
from fleet.events.tables import StoredEvent
from fleet.store.database import Transaction

EVENTS_TOPIC = "events"


class Event(BaseModel):
    """A subclass is listed by /v1/events/types, with its docstring."""

    TYPE: ClassVar[str]


class Notice(Event):
    """Something that the employee's manager is to be told."""

    TYPE = "notice"

    manager: str
    kind: str
    text: str


def topic_of(customer_id: str | None) -> str:
    return f"{EVENTS_TOPIC}:{customer_id}" if customer_id else EVENTS_TOPIC


def publish(
    db: Transaction, customer_id: str, event: Event, employee_id: str | None = None
) -> None:
    db.add(
        StoredEvent(
            customer_id=customer_id,
            employee_id=employee_id,
            at=db.now,
            type=event.TYPE,
            data=event.model_dump(mode="json"),
        )
    )
    db.announce(EVENTS_TOPIC)
    db.announce(topic_of(customer_id))


def tell_manager(db: Transaction, employee: Employee, kind: str, text: str) -> None:
    notice = Notice(manager=employee.manager, kind=kind, text=text)
    publish(db, employee.customer_id, notice, employee.id)
