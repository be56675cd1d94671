"""Money is in whole billionths of a dollar, so that sums are exact."""

from datetime import date, datetime

from sqlalchemy.orm import Mapped, mapped_column

from fleet.store.base import CustomerId, EmployeeId, Table, owned_by


class Account(Table):
    __tablename__ = "accounts"

    employee_id: Mapped[EmployeeId] = mapped_column(primary_key=True)
    computer_charged_through: Mapped[date] = mapped_column(index=True)
    # The cap was reached, or a session found too little left, in this month and at this cap.
    exhausted_month: Mapped[date | None]
    exhausted_cap_usd: Mapped[float | None]
    # A key was asked for and the answer not stored, so one of its name may exist.
    key_requested: Mapped[bool] = mapped_column(default=False)
    key_problem: Mapped[str | None]


class ModelKey(Table):
    """The row goes once the key is deleted at the provider."""

    __tablename__ = "model_keys"

    hash: Mapped[str] = mapped_column(primary_key=True)
    employee_id: Mapped[EmployeeId]
    sealed: Mapped[bytes]
    limit_usd: Mapped[float]
    # The sum of its charges.
    booked_nano_usd: Mapped[int] = mapped_column(default=0)
    revoked: Mapped[bool] = mapped_column(default=False)
    # When its total at the provider is next compared with ours, and how often it has been.
    look_at: Mapped[datetime | None] = mapped_column(index=True)
    looks: Mapped[int] = mapped_column(default=0)
    last_session_id: Mapped[str | None]


class Charge(Table):
    """One model call, or the part of a key's total that no known call explains."""

    __tablename__ = "charges"

    session_id: Mapped[str] = mapped_column(owned_by("sessions.id"), primary_key=True)
    call_id: Mapped[str] = mapped_column(primary_key=True)
    employee_id: Mapped[EmployeeId]
    key_hash: Mapped[str | None]
    day: Mapped[date] = mapped_column(index=True)
    model: Mapped[str]
    generation_id: Mapped[str | None]
    nano_usd: Mapped[int | None]
    tokens_in: Mapped[int] = mapped_column(default=0)
    tokens_out: Mapped[int] = mapped_column(default=0)
    # When an unsettled call is next looked up, and how often it has been.
    look_at: Mapped[datetime | None] = mapped_column(index=True)
    looks: Mapped[int] = mapped_column(default=0)


class DailyUsage(Table):
    __tablename__ = "daily_usage"

    employee_id: Mapped[EmployeeId] = mapped_column(primary_key=True)
    day: Mapped[date] = mapped_column(primary_key=True, index=True)
    models_nano_usd: Mapped[int]
    computer_nano_usd: Mapped[int]
    calls: Mapped[int]
    tokens_in: Mapped[int]
    tokens_out: Mapped[int]


class DailyOverhead(Table):
    __tablename__ = "daily_overheads"

    customer_id: Mapped[CustomerId] = mapped_column(primary_key=True)
    day: Mapped[date] = mapped_column(primary_key=True, index=True)
    gateways_nano_usd: Mapped[int]
    snapshots_nano_usd: Mapped[int]
