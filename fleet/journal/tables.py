from datetime import datetime
from typing import Any

from sqlalchemy import UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from fleet.store.base import CustomerId, Table


class Entry(Table):
    __tablename__ = "journal"
    __table_args__ = (UniqueConstraint("chain", "number"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    customer_id: Mapped[CustomerId | None]
    chain: Mapped[str]
    number: Mapped[int]
    at: Mapped[datetime]
    actor: Mapped[str]
    action: Mapped[str]
    target: Mapped[str]
    details: Mapped[dict[str, Any]]
    seal: Mapped[str]


class Head(Table):
    """Where a chain ends, sealed too, so that cutting entries off its end shows."""

    __tablename__ = "journal_heads"

    chain: Mapped[str] = mapped_column(primary_key=True)
    customer_id: Mapped[CustomerId | None]
    number: Mapped[int]
    last_seal: Mapped[str]
    seal: Mapped[str]
