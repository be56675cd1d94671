"""Brings one customer to what the file wants, by the same calls as the single commands.

The plan is these very changes, made in a transaction that is then rolled back. So whatever the
real run would refuse, the plan refuses.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import BaseModel
from sqlalchemy import select

from core.errors import Refusal
from fleet.access.caller import Caller
from fleet.apply.wanted import WantedCustomer, WantedEmployee, WantedRoutine
from fleet.customers.add import accept_customer, require_second_location
from fleet.customers.tables import Customer, CustomerState
from fleet.employees.halts import employees_of
from fleet.employees.hire import accept_hire
from fleet.employees.routes import OWN_TERMS, change_terms
from fleet.employees.tables import Employee, EmployeeState
from fleet.employees.terms import Hire, Terms
from fleet.journal.chain import record
from fleet.sites.changes import allow_sites, remove_sites, stored_entries
from fleet.store.database import Transaction
from fleet.work import routines, weekly
from fleet.work.activity import shifts_of
from fleet.work.reactions import shifts_after
from fleet.work.tables import CompanyBrief, Routine, Schedule

Action = Literal["add", "change", "remove", "keep"]


class Change(BaseModel):
    """`keep` is something that the file does not mention, and that stays."""

    action: Action
    kind: Literal["customer", "employee", "site", "routine"]
    name: str
    detail: str = ""


def _differences(now: Mapping[str, Any], wanted: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in wanted.items() if value not in (None, now[key])}


def _describe(now: Mapping[str, Any], changed: Mapping[str, Any]) -> str:
    return "; ".join(
        "a new brief" if key == "brief" else f"{key}: {_spell(now[key])} -> {_spell(value)}"
        for key, value in changed.items()
    )


def _spell(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(value) or "none"
    if isinstance(value, bool):
        return "true" if value else "false"
    return "none" if value is None else str(value)


class Misfit(Refusal):
    """An entry that is well formed, and that the fleet refuses."""

    def __init__(self, keys: Sequence[str], refusal: Refusal) -> None:
        super().__init__(str(refusal))
        self.keys = keys


@contextmanager
def _about(*keys: str) -> Iterator[None]:
    """Nested, they add up to the entry's place in the file."""
    try:
        yield
    except Refusal as refusal:
        below = refusal.keys if isinstance(refusal, Misfit) else ()
        raise Misfit([*keys, *below], refusal) from None


@dataclass
class Convergence:
    db: Transaction
    caller: Caller
    prune: bool
    rehearsal: bool
    changes: list[Change] = field(default_factory=list)

    def customer(self, name: str, wanted: WantedCustomer) -> Customer:
        with _about("customers", name):
            customer = self._customer_row(name, wanted)
        if self.rehearsal:
            customer.state = CustomerState.READY
        if customer.state is CustomerState.READY:
            present = {each.name: each for each in employees_of(self.db, customer.id)}
            for own_name, terms in wanted.employees.items():
                with _about("customers", name, "employees", own_name):
                    self._employee(customer, own_name, present.pop(own_name, None), terms)
            for other in present.values():
                if other.state is not EmployeeState.OFFBOARDED:
                    self._note("keep", "employee", other.full_name, "not in the file")
        return customer

    def _note(self, action: Action, kind: Any, name: str, detail: str = "") -> None:
        self.changes.append(Change(action=action, kind=kind, name=name, detail=detail))

    def _customer_row(self, name: str, wanted: WantedCustomer) -> Customer:
        db, actor = self.db, self.caller.actor
        named = select(Customer).filter_by(name=name)
        if is_new := db.scalar(named) is None:
            zone = wanted.time_zone or "UTC"
            accept_customer(db, actor, name, bool(wanted.standby), zone, wanted.project)
            self._note("add", "customer", name, "with a standby" if wanted.standby else "")
        customer = db.scalars(named).one()
        if customer.state is CustomerState.DELETING:
            raise Refusal("it is being deleted; wait for that to end")
        if wanted.project not in (None, customer.project):
            raise Refusal(f"it is in the project {customer.project}, and cannot be moved")
        brief = db.get(CompanyBrief, customer.id)
        now: dict[str, Any] = {"time_zone": customer.time_zone, "standby": customer.wants_standby}
        now["brief"] = brief.text if brief else ""
        if changed := _differences(now, wanted.model_dump(include=set(now))):
            if changed.get("standby"):
                require_second_location(db)
            after = now | changed
            customer.time_zone, customer.wants_standby = after["time_zone"], after["standby"]
            db.merge(CompanyBrief(customer_id=customer.id, text=after["brief"]))
            record(db, actor, "customer.set", customer.id, name, changed=_describe(now, changed))
            if not is_new:
                self._note("change", "customer", name, _describe(now, changed))
        return customer

    def _employee(
        self, customer: Customer, name: str, employee: Employee | None, wanted: WantedEmployee
    ) -> None:
        terms = Terms(**wanted.model_dump(include=set(Terms.model_fields)))
        if employee is None:
            accept_hire(self.db, self.caller, Hire(name=name, customer=customer.id, **dict(terms)))
            hired = select(Employee).filter_by(customer_id=customer.id, name=name)
            employee = self.db.scalars(hired).one()
            self._note("add", "employee", employee.full_name, f"{employee.role}, {employee.tier}")
        elif employee.state is EmployeeState.OFFBOARDED:
            self._note("keep", "employee", employee.full_name, "offboarded, so it is passed over")
            return
        else:
            self._terms(employee, terms)
        if wanted.sites is not None:
            self._sites(employee, set(wanted.sites))
        self._routines(employee, wanted.routines)

    def _terms(self, employee: Employee, terms: Terms) -> None:
        schedule = self.db.get_one(Schedule, employee.id)
        now = {name: getattr(employee, name) for name in OWN_TERMS}
        now |= {"time_zone": schedule.zone, "on_call": schedule.on_call}
        now["shifts"] = sorted(map(str, shifts_of(schedule)))
        now["tool_groups"] = sorted(set(employee.tool_groups))
        wanted = terms.model_dump(include=set(now))
        wanted["shifts"] = sorted(map(str, shifts_after(schedule, terms)))
        wanted["tool_groups"] = terms.tool_groups and sorted(set(terms.tool_groups))
        if changed := _differences(now, wanted):
            change_terms(self.db, self.caller, employee, terms)
            self._note("change", "employee", employee.full_name, _describe(now, changed))

    def _sites(self, employee: Employee, wanted: set[str]) -> None:
        present = stored_entries(self.db, employee)
        role = self.db.controller.settings.role(employee.role)
        others = present - wanted - set(role.sites)
        for site in sorted(others):
            self._note("remove" if self.prune else "keep", "site", employee.full_name, site)
        if self.prune:
            remove_sites(self.db, self.caller.actor, employee, others)
        allow_sites(self.db, self.caller.actor, employee, wanted - present)
        for site in sorted(wanted - present):
            self._note("add", "site", employee.full_name, site)

    def _routines(self, employee: Employee, wanted: Mapping[str, WantedRoutine]) -> None:
        titles = {title.casefold() for title in wanted}
        present = {row.title.casefold(): row for row in routines.routines_of(self.db, employee.id)}
        for other in (row for title, row in present.items() if title not in titles):
            if self.prune:
                routines.remove_routine(self.db, employee, other)
                self._routine_changed(employee, "remove", other.title)
            else:
                self._note("keep", "routine", employee.full_name, other.title)
        for title, each in wanted.items():
            with _about("routines", title):
                self._routine(employee, title, present.get(title.casefold()), each)

    def _routine(
        self, employee: Employee, title: str, row: Routine | None, wanted: WantedRoutine
    ) -> None:
        new = routines.NewRoutine(
            title=title,
            brief=wanted.brief,
            days=weekly.format_days(weekly.parse_days(wanted.days)),
            time=weekly.format_time(weekly.parse_time(wanted.time)),
            zone=wanted.time_zone,
            on=wanted.on,
        )
        if row is None:
            routines.add_routine(self.db, employee, new)
            state = "" if new.on else ", off until `on = true`"
            self._routine_changed(employee, "add", f"{title} ({new.days} {new.time}{state})")
            return
        now = {name: getattr(row, name) for name in type(new).model_fields}
        if changed := _differences(now, dict(new)):
            routines.change_routine(self.db, employee, row, new)
            self._routine_changed(employee, "change", f"{title} ({_describe(now, changed)})")

    def _routine_changed(self, employee: Employee, action: Action, detail: str) -> None:
        name, verb = employee.full_name, "set" if action == "change" else action
        record(self.db, self.caller.actor, f"routine.{verb}", employee.customer_id, name, to=detail)
        self._note(action, "routine", name, detail)
