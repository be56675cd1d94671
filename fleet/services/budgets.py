"""Daily budgets. A call is counted, and journalled, before it is made."""

import threading
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from sqlalchemy import delete, select

from fleet.controller import Controller
from fleet.employees.tables import Employee
from fleet.errors import Forbidden, TooFast
from fleet.journal.chain import record
from fleet.requests.standing import is_trusted
from fleet.services.settings import ServiceSettings, settings_of
from fleet.services.tables import DailyCalls, Service
from fleet.store.database import Transaction
from fleet.usage import ledger
from fleet.work.tools import ToolUse

TRUSTED_FACTOR = 1.5
# Slow sites must not let one employee hold all of the controller's threads.
CALLS_AT_ONCE = 8
COUNTS_KEPT_FOR = timedelta(days=90)

_running: Counter[str] = Counter()
_running_lock = threading.Lock()


@dataclass(frozen=True)
class Budget:
    name: str
    services: tuple[Service, ...]
    limit: int

    def used(self, counts: Mapping[Service, int]) -> int:
        return sum(counts.get(service, 0) for service in self.services)


def budgets_for(settings: ServiceSettings, role: str, trusted: bool) -> list[Budget]:
    factor = settings.web_factor_of_role.get(role, 1) * (TRUSTED_FACTOR if trusted else 1)
    web = (Service.READ, Service.SEARCH)
    return [
        Budget("reads and searches", web, int(settings.web_calls_a_day * factor)),
        Budget("searches", (Service.SEARCH,), int(settings.searches_a_day * factor)),
        Budget("images", (Service.IMAGE,), settings.images_a_day),
        Budget("previews", (Service.PREVIEW,), settings.previews_a_day),
    ]


@contextmanager
def spending(use: ToolUse, service: Service, usd: float = 0, **details: object) -> Iterator[None]:
    """A call that fails stays counted, but only one that succeeds is charged to the monthly cap."""
    employee = use.employee
    with _one_of_few(employee.id):
        with use.controller.write() as db:
            if usd and ledger.at_cap(db, employee):
                raise Forbidden("you have reached your monthly cap; only a person can raise it")
            _count(db, employee, service)
            actor, action = f"employee:{employee.full_name}", f"service.{service}"
            details["session"] = use.session_id
            record(db, actor, action, employee.customer_id, employee.full_name, **details)
        yield
    if usd and use.session_id:
        with use.controller.write() as db:
            ledger.charge_service(db, use.session_id, service, usd)


@contextmanager
def _one_of_few(employee_id: str) -> Iterator[None]:
    with _running_lock:
        if _running[employee_id] >= CALLS_AT_ONCE:
            raise TooFast(f"you already have {CALLS_AT_ONCE} such calls running; wait for one")
        _running[employee_id] += 1
    try:
        yield
    finally:
        with _running_lock:
            _running[employee_id] -= 1


def _count(db: Transaction, employee: Employee, service: Service) -> None:
    counts = _todays_counts(db, employee)
    for budget in _budgets(db, employee):
        if service in budget.services and budget.used(counts) >= budget.limit:
            raise TooFast(
                f"you have used today's {budget.limit} {budget.name}; more come at midnight UTC"
            )
    count = counts.get(service, 0) + 1
    db.merge(DailyCalls(employee_id=employee.id, day=db.now.date(), service=service, count=count))


def _todays_counts(db: Transaction, employee: Employee) -> dict[Service, int]:
    rows = db.scalars(select(DailyCalls).filter_by(employee_id=employee.id, day=db.now.date()))
    return {row.service: row.count for row in rows}


def _budgets(db: Transaction, employee: Employee) -> list[Budget]:
    return budgets_for(settings_of(db.controller), employee.role, is_trusted(db, employee))


def describe(db: Transaction, employee: Employee) -> dict[str, Any]:
    counts = _todays_counts(db, employee)
    used = {each.name: f"{each.used(counts)} of {each.limit}" for each in _budgets(db, employee)}
    return {"services_today": used}


def forget_old_counts(controller: Controller) -> None:
    with controller.write() as db:
        db.execute(delete(DailyCalls).where(DailyCalls.day < db.now.date() - COUNTS_KEPT_FOR))
