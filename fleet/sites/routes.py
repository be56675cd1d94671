from contextlib import suppress
from datetime import date, timedelta
from typing import Annotated

from fastapi import Query
from pydantic import BaseModel, Field, computed_field
from sqlalchemy import select

from core.errors import Refusal
from core.link.calls import LinkDown
from core.link.gateway import FlushTraffic
from core.link.machine import DeliverReports
from core.policy.refusals import EXPLANATIONS, Attempt, Reason
from core.policy.sites import Access, decide, deciding_entry, normalise_name
from fleet.employees.lookup import find_employed, find_employee
from fleet.employees.tables import Employee
from fleet.gateways.enforcement import require_enforcement
from fleet.machines.lookup import gateway_of
from fleet.names import SiteEntry
from fleet.routing import Anyone, TheController, View, api_router
from fleet.settings import Strict
from fleet.signals import SitesAllowing
from fleet.sites.changes import allow_sites, grants_of, remove_sites, require_own, stored_entries
from fleet.sites.grants import Grant
from fleet.sites.lists import split
from fleet.sites.tables import DailyRefusal, DailyUse, Origin
from fleet.sites.traffic import KEPT
from fleet.store.database import Transaction

FLUSH_TIMEOUT_S = 2

router = api_router("sites")


class Sites(Strict):
    sites: list[SiteEntry] = Field(max_length=200)


class SiteView(BaseModel):
    name: str
    source: str
    daemon_only: bool


class Removal(BaseModel):
    removed: list[str]
    still_listed: list[SiteView] = Field(description="Other entries that cover a removed one.")


class Verdict(BaseModel):
    name: str
    allowed: bool
    entry: str | None
    why: str


class UseView(View):
    day: date
    name: str = Field(validation_alias="site")
    connections: int
    bytes_sent: int
    bytes_received: int


class RefusalView(View):
    day: date
    name: str
    attempt: Attempt
    reason: Reason
    count: int

    @computed_field  # type: ignore[prop-decorator]
    @property
    def why(self) -> str:
        return EXPLANATIONS[self.reason]


class TrafficView(BaseModel):
    used: list[UseView]
    refused: list[RefusalView]


def _view(grant: Grant) -> SiteView:
    return SiteView(name=grant.entry, source=grant.source, daemon_only=grant.daemon_only)


def _list(db: Transaction, employee: Employee) -> list[SiteView]:
    return sorted(map(_view, grants_of(db, employee)), key=lambda site: (site.source, site.name))


@router.get("/employees/{employee}/sites")
def list_sites(controller: TheController, caller: Anyone, employee: str) -> list[SiteView]:
    with controller.read() as db:
        return _list(db, find_employee(db, caller, employee))


@router.post("/employees/{employee}/sites/allow")
def allow(controller: TheController, caller: Anyone, employee: str, body: Sites) -> Sites:
    """Returns once the gateway enforces it."""
    with controller.write() as db:
        found = find_employed(db, caller, employee)
        allow_sites(db, caller.actor, found, body.sites)
    require_enforcement(controller, found.customer_id)
    return body


@router.post("/employees/{employee}/sites/remove")
def remove(controller: TheController, caller: Anyone, employee: str, body: Sites) -> Removal:
    """Returns once the gateway has cut the open connections too."""
    with controller.write() as db:
        found = find_employee(db, caller, employee)
        require_own(db, found, body.sites)
        remove_sites(db, caller.actor, found, body.sites)
        left = {grant.entry: grant for grant in grants_of(db, found) if not grant.daemon_only}
    require_enforcement(controller, found.customer_id)
    covering = {deciding_entry(entry, left) for entry in body.sites}
    still_listed = [_view(grant) for entry, grant in left.items() if entry in covering]
    return Removal(removed=body.sites, still_listed=still_listed)


@router.put("/employees/{employee}/sites/projects")
def set_project_sites(
    controller: TheController, caller: Anyone, employee: str, body: Sites
) -> Sites:
    """The live sites of the employee's projects, in place of the earlier ones."""
    with controller.write() as db:
        found = find_employed(db, caller, employee)
        dropped = stored_entries(db, found, Origin.PROJECT) - set(body.sites)
        remove_sites(db, caller.actor, found, dropped, Origin.PROJECT)
        allow_sites(db, caller.actor, found, body.sites, Origin.PROJECT)
    require_enforcement(controller, found.customer_id)
    return body


def _how_to_list(db: Transaction, employee: Employee, host: str) -> str:
    try:
        db.signal(SitesAllowing(employee, [host]))
    except Refusal as refusal:
        return str(refusal)
    return f"`fleet site allow {employee.full_name} {host}` adds one"


@router.get("/employees/{employee}/sites/check")
def check(controller: TheController, caller: Anyone, employee: str, name: str) -> Verdict:
    host = normalise_name(name)
    with controller.read() as db:
        found = find_employee(db, caller, employee)
        grants, remedy = grants_of(db, found), _how_to_list(db, found, host)
    decision = decide(host, *split(grants))
    sources = " and ".join(sorted({g.source for g in grants if g.entry == decision.entry}))
    if decision.access is Access.UNLISTED:
        why = f"no entry covers it; {remedy}"
        if any(grant.entry == f"*.{host}" for grant in grants):
            why = f"*.{host} covers only the names below it; {why}"
    elif decision.access is Access.DAEMON_ONLY:
        why = f"{decision.entry} is {sources}, which is for the daemon alone"
    elif not found.active:
        why = (
            f"{decision.entry} is listed, but every site is closed: {found.name} is {found.status}"
        )
    else:
        why = f"{decision.entry} is listed as {sources}"
    allowed = decision.access is Access.OPEN and found.active
    return Verdict(name=host, allowed=allowed, entry=decision.entry, why=why)


@router.get("/employees/{employee}/traffic")
def show_traffic(
    controller: TheController,
    caller: Anyone,
    employee: str,
    days: Annotated[int, Query(ge=1, le=KEPT.days, description="UTC days, with today.")] = 2,
) -> TrafficView:
    with controller.read() as db:
        found = find_employee(db, caller, employee)
        gateway = gateway_of(db, found.customer_id)
    if gateway:
        with suppress(LinkDown):  # what has arrived so far is still worth showing
            controller.hub.call(gateway.id, FlushTraffic(), FLUSH_TIMEOUT_S)
            controller.hub.call(gateway.id, DeliverReports(), FLUSH_TIMEOUT_S)
    with controller.read() as db:
        before = db.now.date() - timedelta(days=days)
        used = db.scalars(
            select(DailyUse)
            .where(DailyUse.employee_id == found.id, DailyUse.day > before)
            .order_by(DailyUse.day.desc(), DailyUse.connections.desc())
        )
        refused = db.scalars(
            select(DailyRefusal)
            .where(DailyRefusal.employee_id == found.id, DailyRefusal.day > before)
            .order_by(DailyRefusal.day.desc(), DailyRefusal.count.desc())
        )
        return TrafficView(
            used=[UseView.model_validate(row) for row in used],
            refused=[RefusalView.model_validate(row) for row in refused],
        )
