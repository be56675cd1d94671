from datetime import datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from fleet.store.base import Table


class OperationState(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled"


UNFINISHED = (OperationState.QUEUED, OperationState.RUNNING)


class Operation(Table):
    __tablename__ = "operations"

    number: Mapped[int] = mapped_column(primary_key=True)
    id: Mapped[str] = mapped_column(unique=True)
    kind: Mapped[str]
    # Operations of one lane run one at a time, in order.
    lane: Mapped[str] = mapped_column(index=True)
    # An operation that deletes its customer must still be there to tell its outcome.
    customer_id: Mapped[str | None] = mapped_column(
        ForeignKey("customers.id", ondelete="SET NULL"), index=True
    )
    target: Mapped[str]
    actor: Mapped[str]
    arguments: Mapped[dict[str, Any]]
    state: Mapped[OperationState] = mapped_column(index=True)
    progress: Mapped[str] = mapped_column(default="waiting for its turn")
    error: Mapped[str | None]
    cancel_requested: Mapped[bool] = mapped_column(default=False)
    created_at: Mapped[datetime]
    finished_at: Mapped[datetime | None]
