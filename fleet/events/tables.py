from datetime import datetime
from typing import Any

from sqlalchemy import Index
from sqlalchemy.orm import Mapped, mapped_column

from fleet.store.base import CustomerId, EmployeeId, Table


class StoredEvent(Table):
    __tablename__ = "events"
    # Ids are cursors, so SQLite must not hand out a deleted one again.
    __table_args__ = (Index(None, "customer_id", "id"), {"sqlite_autoincrement": True})

    id: Mapped[int] = mapped_column(primary_key=True)
    customer_id: Mapped[CustomerId] = mapped_column(index=False)
    employee_id: Mapped[EmployeeId | None]
    at: Mapped[datetime] = mapped_column(index=True)
    type: Mapped[str]
    data: Mapped[dict[str, Any]]


class Horizon(Table):
    """The newest of a customer's events that has been removed for its age."""

    __tablename__ = "event_horizons"

    customer_id: Mapped[CustomerId] = mapped_column(primary_key=True, index=False)
    cursor: Mapped[int]


class Webhook(Table):
    __tablename__ = "webhooks"

    customer_id: Mapped[CustomerId] = mapped_column(primary_key=True, index=False)
    # It may hold a secret of the receiver's, so it is sealed too.
    sealed_url: Mapped[bytes]
    sealed_secret: Mapped[bytes]
    sealed_former_secret: Mapped[bytes | None]
    rotated_at: Mapped[datetime | None]
    # The last event that was taken.
    cursor: Mapped[int]
    failures: Mapped[int] = mapped_column(default=0)
    last_error: Mapped[str | None]
    retry_at: Mapped[datetime | None]
