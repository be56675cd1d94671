from datetime import date, datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import JSON, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from fleet.employees.tables import Employee
from fleet.store.base import CustomerId, EmployeeId, Table


class Service(StrEnum):
    READ = "read"
    SEARCH = "search"
    IMAGE = "image"
    PREVIEW = "preview"


class DailyCalls(Table):
    __tablename__ = "service_calls"

    employee_id: Mapped[EmployeeId] = mapped_column(primary_key=True, index=False)
    day: Mapped[date] = mapped_column(primary_key=True)
    service: Mapped[Service] = mapped_column(primary_key=True)
    count: Mapped[int]


class Preview(Table):
    """Written before it is deployed, so that no crash leaves a site that nobody knows of."""

    __tablename__ = "previews"

    id: Mapped[str] = mapped_column(primary_key=True)
    employee_id: Mapped[EmployeeId]
    # The settings may name another by the time that it is removed.
    project: Mapped[str]
    # Finds the deployment again if Cloudflare's reply was lost.
    branch: Mapped[str]
    deployment_id: Mapped[str | None]
    url: Mapped[str | None]
    files: Mapped[int]
    size_bytes: Mapped[int]
    created_at: Mapped[datetime]
    # While a deployment may be under way, it is too early to look for it.
    deploying_until: Mapped[datetime]
    expires_at: Mapped[datetime] = mapped_column(index=True)
    removal_error: Mapped[str | None]

    employee: Mapped[Employee] = relationship(lazy="joined")


class MonitorKind(StrEnum):
    SITE = "site"
    CHECKS = "checks"


class Health(StrEnum):
    UNKNOWN = "unknown"
    UP = "up"
    DOWN = "down"


class Monitor(Table):
    __tablename__ = "monitors"
    __table_args__ = (UniqueConstraint("employee_id", "target"),)

    id: Mapped[str] = mapped_column(primary_key=True)
    # Who covers it.
    employee_id: Mapped[EmployeeId] = mapped_column(index=False)
    kind: Mapped[MonitorKind]
    target: Mapped[str]
    expect: Mapped[str | None]
    health: Mapped[Health]
    detail: Mapped[str]
    checked_at: Mapped[datetime | None]
    due_at: Mapped[datetime] = mapped_column(index=True)
    manager_told: Mapped[bool] = mapped_column(default=False)
    changes: Mapped[list[dict[str, Any]]] = mapped_column(JSON, default=list)

    employee: Mapped[Employee] = relationship(lazy="joined")


class MonitorSummaryDue(Table):
    __tablename__ = "monitor_summaries"

    customer_id: Mapped[CustomerId] = mapped_column(primary_key=True, index=False)
    due_at: Mapped[datetime]
