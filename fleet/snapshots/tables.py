from datetime import datetime
from enum import StrEnum
from typing import Any

from sqlalchemy.orm import Mapped, mapped_column

from fleet.store.base import EmployeeId, Table
from snapshots.retention import Purpose


class SnapshotState(StrEnum):
    TAKING = "taking"
    AVAILABLE = "available"
    DELETING = "deleting"


class Snapshot(Table):
    """The row comes before the cloud's image and outlives it, so it also holds its quota."""

    __tablename__ = "snapshots"

    id: Mapped[str] = mapped_column(primary_key=True)
    employee_id: Mapped[EmployeeId]
    purpose: Mapped[Purpose]
    state: Mapped[SnapshotState] = mapped_column(default=SnapshotState.TAKING)
    note: Mapped[str] = mapped_column(default="")
    taken_at: Mapped[datetime]

    image_id: Mapped[int | None]
    size_gb: Mapped[float | None]
    # What a computer made from it inherits.
    disk_gb: Mapped[int | None]
    server_type: Mapped[str | None]
    image_version: Mapped[str | None]
    image_sites: Mapped[dict[str, Any]] = mapped_column(default=dict)
