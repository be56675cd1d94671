from datetime import datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import JSON
from sqlalchemy.orm import Mapped, mapped_column

from fleet.store.base import EmployeeId, Table


class MoveKind(StrEnum):
    MOVE = "move"
    RESTORE = "restore"
    QUARANTINE = "quarantine"


class MoveState(StrEnum):
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"
    TOO_LARGE = "too-large"
    # For lack of capacity or quota, or by an operator. Nobody is told.
    CALLED_OFF = "called-off"


class Move(Table):
    """One replacement of an employee's computer. The machines and snapshots may be gone since."""

    __tablename__ = "moves"

    number: Mapped[int] = mapped_column(primary_key=True)
    id: Mapped[str] = mapped_column(unique=True)
    employee_id: Mapped[EmployeeId]
    kind: Mapped[MoveKind]
    state: Mapped[MoveState] = mapped_column(default=MoveState.RUNNING, index=True)
    reason: Mapped[str | None]
    started_at: Mapped[datetime]
    ended_at: Mapped[datetime | None]
    from_version: Mapped[str | None]
    to_version: Mapped[str | None]

    old_id: Mapped[str | None]
    old_was_alive: Mapped[bool] = mapped_column(default=False)
    new_id: Mapped[str | None]
    helper_id: Mapped[str | None]
    # Of the old computer.
    snapshot_id: Mapped[str | None]

    envelope: Mapped[str | None] = mapped_column(deferred=True)
    left_behind: Mapped[list[dict[str, Any]]] = mapped_column(JSON, default=list, deferred=True)
    left_behind_count: Mapped[int] = mapped_column(default=0)
    # The new computer has finished a work session.
    proven: Mapped[bool] = mapped_column(default=False)
