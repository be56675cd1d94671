from datetime import datetime
from enum import StrEnum

from sqlalchemy import UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from fleet.customers.tables import Customer, CustomerState
from fleet.store.base import CustomerId, Table


class EmployeeState(StrEnum):
    HIRING = "hiring"
    EMPLOYED = "employed"
    OFFBOARDED = "offboarded"


class Halt(StrEnum):
    """Why an employee may not work, the most telling reason first."""

    DELETING = "deleting"
    OFFBOARDED = "offboarded"
    HIRING = "hiring"
    LOCKED = "locked"
    SUSPENDED = "suspended"
    PAUSED = "paused"
    MOVING = "moving"


class Employee(Table):
    """Change `state`, `paused`, `suspended` and `moving` inside `halts.changing`."""

    __tablename__ = "employees"
    __table_args__ = (UniqueConstraint("name", "customer_id"),)

    id: Mapped[str] = mapped_column(primary_key=True)
    customer_id: Mapped[CustomerId]
    name: Mapped[str]
    role: Mapped[str]
    tier: Mapped[str]
    manager: Mapped[str]
    cap_usd: Mapped[float]
    tool_groups: Mapped[list[str]]
    state: Mapped[EmployeeState]
    paused: Mapped[bool] = mapped_column(default=False)
    suspended: Mapped[bool] = mapped_column(default=False)
    # Its computer is being replaced, for whatever reason.
    moving: Mapped[bool] = mapped_column(default=False)
    hired_at: Mapped[datetime]

    customer: Mapped[Customer] = relationship(lazy="joined")

    @property
    def full_name(self) -> str:
        return f"{self.customer.name}/{self.name}"

    @property
    def halts(self) -> list[Halt]:
        holding = {
            Halt.DELETING: self.customer.state is CustomerState.DELETING,
            Halt.OFFBOARDED: self.state is EmployeeState.OFFBOARDED,
            Halt.HIRING: self.state is EmployeeState.HIRING,
            Halt.LOCKED: self.customer.locked,
            Halt.SUSPENDED: self.suspended,
            Halt.PAUSED: self.paused,
            Halt.MOVING: self.moving,
        }
        return [halt for halt, holds in holding.items() if holds]

    @property
    def active(self) -> bool:
        return not self.halts

    @property
    def status(self) -> str:
        return next(iter(self.halts), "active")
