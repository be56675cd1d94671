from datetime import date
from enum import StrEnum

from sqlalchemy.orm import Mapped, mapped_column

from core.policy.refusals import Attempt, Reason
from fleet.store.base import Table, owned_by


class Origin(StrEnum):
    OWN = "own"
    PROJECT = "project"


class Site(Table):
    __tablename__ = "sites"

    employee_id: Mapped[str] = mapped_column(owned_by("employees.id"), primary_key=True)
    origin: Mapped[Origin] = mapped_column(primary_key=True)
    entry: Mapped[str] = mapped_column(primary_key=True)


class DailyUse(Table):
    __tablename__ = "site_use"

    employee_id: Mapped[str] = mapped_column(owned_by("employees.id"), primary_key=True)
    day: Mapped[date] = mapped_column(primary_key=True, index=True)
    site: Mapped[str] = mapped_column(primary_key=True)
    connections: Mapped[int]
    bytes_sent: Mapped[int]
    bytes_received: Mapped[int]


class DailyRefusal(Table):
    __tablename__ = "site_refusals"

    employee_id: Mapped[str] = mapped_column(owned_by("employees.id"), primary_key=True)
    day: Mapped[date] = mapped_column(primary_key=True, index=True)
    attempt: Mapped[Attempt] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    reason: Mapped[Reason] = mapped_column(primary_key=True)
    count: Mapped[int]


class LastBatch(Table):
    """A gateway may queue one report twice; this recognises the repeat."""

    __tablename__ = "traffic_batches"

    machine_id: Mapped[str] = mapped_column(owned_by("machines.id"), primary_key=True)
    batch: Mapped[str]
