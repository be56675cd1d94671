from datetime import datetime
from typing import Any

from sqlalchemy.orm import Mapped, mapped_column

from fleet.store.base import CustomerId, Table, owned_by


class Offboarding(Table):
    """The employee's latest one. It means nothing once the employee is restored."""

    __tablename__ = "offboardings"

    employee_id: Mapped[str] = mapped_column(owned_by("employees.id"), primary_key=True)
    at: Mapped[datetime]
    name_released: Mapped[bool] = mapped_column(default=False)


class Handover(Table):
    """It outlives its employee's record, so it names the employee rather than belonging to it."""

    __tablename__ = "handovers"

    employee_id: Mapped[str] = mapped_column(primary_key=True)
    customer_id: Mapped[CustomerId]
    name: Mapped[str]
    role: Mapped[str]
    written_at: Mapped[datetime]
    legacy: Mapped[dict[str, Any]]
    successor_id: Mapped[str | None]
