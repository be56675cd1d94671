from datetime import date
from enum import StrEnum
from typing import Annotated, Any

from fastapi import Query
from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, Select, func, select

from core.errors import Refusal
from fleet.customers.lookup import find_customer
from fleet.customers.tables import Customer
from fleet.employees.lookup import find_employee
from fleet.employees.tables import Employee
from fleet.routing import Anyone, TheController, api_router
from fleet.store.database import Transaction
from fleet.usage import ledger
from fleet.usage.ledger import NANO
from fleet.usage.tables import Charge, DailyOverhead, DailyUsage
from fleet.work.tables import WorkSession

MAX_ROWS = 200_000

router = api_router("usage")

Since = Annotated[date | None, Query(description="This month's first day by default.")]
Until = Annotated[date | None, Query(description="The last day that counts.")]


class Grouping(StrEnum):
    EMPLOYEE = "employee"
    DAY = "day"
    SESSION = "session"


class UsageRow(BaseModel):
    name: str = Field(description="The employee's.")
    customer: str
    day: date | None = None
    session: str | None = None
    models_usd: float
    computer_usd: float = 0
    total_usd: float
    cap_usd: float
    calls: int
    unsettled_calls: int | None = Field(None, description="By session: their cost is yet to come.")
    tokens_in: int
    tokens_out: int


class Statement(BaseModel):
    name: str = Field(description="The customer's.")
    models_usd: float
    computers_usd: float
    gateways_usd: float = Field(description="With its public address.")
    snapshots_usd: float
    total_usd: float


def _period(db: Transaction, since: date | None, until: date | None) -> tuple[date, date]:
    first, last = since or ledger.this_month(db), until or date.max
    if last < first:
        raise Refusal(f"the period ends on {last}, before it starts on {first}")
    return first, last


@router.get("/usage/customers")
def show_statements(
    controller: TheController,
    caller: Anyone,
    customer: str | None = None,
    since: Since = None,
    until: Until = None,
) -> list[Statement]:
    """All that each customer cost. Days are UTC."""
    with controller.read() as db:
        period = _period(db, since, until)
        chosen = [caller.own(Customer.id)]
        if customer is not None:
            chosen.append(Customer.id == find_customer(db, caller, customer).id)

        def total(query: Select[Any]) -> ColumnElement[int]:
            return func.coalesce(query.scalar_subquery(), 0)

        of_employees = (Employee.customer_id == Customer.id, DailyUsage.day.between(*period))
        of_its_own = (DailyOverhead.customer_id == Customer.id, DailyOverhead.day.between(*period))
        models, computers, gateways, snapshots = [
            total(select(func.sum(column)).join(Employee).where(*of_employees))
            for column in (DailyUsage.models_nano_usd, DailyUsage.computer_nano_usd)
        ] + [
            total(select(func.sum(column)).where(*of_its_own))
            for column in (DailyOverhead.gateways_nano_usd, DailyOverhead.snapshots_nano_usd)
        ]
        query = select(Customer.name, models, computers, gateways, snapshots)
        rows = db.execute(query.where(*chosen).order_by(Customer.name)).all()
    return [
        Statement(
            name=name,
            models_usd=models / NANO,
            computers_usd=computers / NANO,
            gateways_usd=gateways / NANO,
            snapshots_usd=snapshots / NANO,
            total_usd=(models + computers + gateways + snapshots) / NANO,
        )
        for name, models, computers, gateways, snapshots in rows
    ]


@router.get("/usage")
def show_usage(
    controller: TheController,
    caller: Anyone,
    by: Grouping = Grouping.EMPLOYEE,
    employee: str | None = None,
    customer: str | None = None,
    since: Since = None,
    until: Until = None,
) -> list[UsageRow]:
    """Days are UTC."""
    with controller.read() as db:
        first, last = _period(db, since, until)
        chosen = [caller.own(Employee.customer_id)]
        if employee is not None:
            chosen.append(Employee.id == find_employee(db, caller, employee).id)
        if customer is not None:
            chosen.append(Employee.customer_id == find_customer(db, caller, customer).id)
        if by is Grouping.SESSION:
            rows = _by_session(db, chosen, first, last)
        else:
            rows = _from_days(db, [*chosen, DailyUsage.day.between(first, last)], by)
    if len(rows) > MAX_ROWS:
        raise Refusal(f"that is more than {MAX_ROWS:,} rows; name a customer or a shorter period")
    return rows


_WHO = (Customer.name.label("customer"), Employee.name, Employee.cap_usd)


def _from_days(db: Transaction, chosen: list[ColumnElement[bool]], by: Grouping) -> list[UsageRow]:
    keys: list[Any] = [*_WHO, DailyUsage.day] if by is Grouping.DAY else [*_WHO]
    models, computer = func.sum(DailyUsage.models_nano_usd), func.sum(DailyUsage.computer_nano_usd)
    query = select(
        *keys,
        (models / float(NANO)).label("models_usd"),
        (computer / float(NANO)).label("computer_usd"),
        ((models + computer) / float(NANO)).label("total_usd"),
        func.sum(DailyUsage.calls).label("calls"),
        func.sum(DailyUsage.tokens_in).label("tokens_in"),
        func.sum(DailyUsage.tokens_out).label("tokens_out"),
    )
    query = query.select_from(DailyUsage).join(Employee).join(Customer).where(*chosen)
    rows = db.execute(query.group_by(*keys).order_by(*keys).limit(MAX_ROWS + 1))
    return [UsageRow.model_validate(row) for row in rows.mappings()]


def _by_session(
    db: Transaction, chosen: list[ColumnElement[bool]], first: date, last: date
) -> list[UsageRow]:
    summed = (
        select(Charge.session_id, func.min(Charge.day), *ledger.charge_sums())
        .join(Employee, Employee.id == Charge.employee_id)
        .where(*chosen, Charge.day.between(first, last))
        .group_by(Charge.session_id)
        .subquery()
    )
    query = (
        select(*_WHO, summed).select_from(summed).join(WorkSession).join(Employee).join(Customer)
    )
    query = query.order_by(*_WHO, WorkSession.created_at, WorkSession.id).limit(MAX_ROWS + 1)
    rows = []
    for customer, name, cap_usd, session_id, day, *sums in db.execute(query):
        totals = ledger.Totals(*map(int, sums))
        rows.append(
            UsageRow(
                name=name,
                customer=customer,
                day=day,
                session=session_id,
                models_usd=totals.models_usd,
                total_usd=totals.models_usd,
                cap_usd=cap_usd,
                calls=totals.calls,
                unsettled_calls=totals.unsettled_calls,
                tokens_in=totals.tokens_in,
                tokens_out=totals.tokens_out,
            )
        )
    return rows
