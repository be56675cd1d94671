from datetime import datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import Index, text
from sqlalchemy.orm import Mapped, mapped_column

from core.link.bootstrap import MachineKind
from fleet.store.base import CustomerId, EmployeeId, Table


class Duty(StrEnum):
    # The one that acts as the employee's computer, or holds the customer's addresses.
    ACTIVE = "active"
    STANDBY = "standby"
    # Being made, helping with a move, or on its way out.
    SPARE = "spare"


_IS_ACTIVE = text("duty = 'active'")


class Machine(Table):
    __tablename__ = "machines"
    __table_args__ = (
        Index(
            "one_active_computer",
            "employee_id",
            unique=True,
            sqlite_where=_IS_ACTIVE,
            postgresql_where=_IS_ACTIVE,
        ),
    )

    id: Mapped[str] = mapped_column(primary_key=True)
    kind: Mapped[MachineKind]
    duty: Mapped[Duty] = mapped_column(default=Duty.SPARE)
    customer_id: Mapped[CustomerId]
    employee_id: Mapped[EmployeeId | None]
    # The server's name: it finds the server again when the reply to its creation is lost.
    name: Mapped[str] = mapped_column(unique=True)
    created_at: Mapped[datetime]
    # Its server is to be deleted; the sweep finishes that if the operation could not.
    retiring: Mapped[bool] = mapped_column(default=False)

    image_id: Mapped[int | None]
    image_version: Mapped[str | None]
    # Named lists of the hosts that the image's own package tools use.
    image_sites: Mapped[dict[str, Any]] = mapped_column(default=dict)
    server_id: Mapped[int | None]
    server_type: Mapped[str | None]
    location: Mapped[str | None]
    address: Mapped[str | None]
    # A gateway's own public address; the customer's is the Floating IP.
    primary_address: Mapped[str | None]

    enrol_by: Mapped[datetime | None]
    public_key: Mapped[str | None]
    ssh_host_key: Mapped[str | None]
    revoked: Mapped[bool] = mapped_column(default=False)
    ticket_digest: Mapped[str | None] = mapped_column(unique=True)
    version: Mapped[str | None]
    connected_at: Mapped[datetime | None]
    last_report: Mapped[int] = mapped_column(default=0)
