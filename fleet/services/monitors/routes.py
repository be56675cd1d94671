from datetime import datetime

from pydantic import BaseModel, Field, model_validator
from sqlalchemy import func, select

from core.policy.push import normalise_repository
from fleet.access.caller import Caller
from fleet.employees.lookup import find_employed
from fleet.employees.tables import Employee
from fleet.errors import Conflict, NotFound
from fleet.github.links import require_linked
from fleet.journal.chain import record
from fleet.names import Line, folded
from fleet.routing import Anyone, TheController, api_router
from fleet.services.monitors.reporting import Standing
from fleet.services.monitors.rounds import MONITORS_TOPIC
from fleet.services.scoping import Whose
from fleet.services.tables import Health, Monitor, MonitorKind
from fleet.services.web import page_url
from fleet.settings import Strict
from fleet.store.base import new_id
from fleet.store.database import Transaction

MONITORS_A_CUSTOMER = 1000

router = api_router("monitors")


class NewMonitor(Strict):
    url: str | None = None
    expect: Line | None = Field(None, description="Text that the site's first 8 KB must hold.")
    repository: str | None = Field(None, max_length=500, description="One that is linked.")

    @model_validator(mode="after")
    def _names_one_thing(self) -> "NewMonitor":
        if (self.url is None) == (self.repository is None) or (self.repository and self.expect):
            raise ValueError("give either a url, perhaps with text to expect, or a repository")
        return self


class Change(BaseModel):
    at: datetime
    health: Health
    detail: str


class MonitorView(Standing):
    customer: str
    employee: str
    expect: str | None
    checked_at: datetime | None
    changes: list[Change]


def _view(monitor: Monitor) -> MonitorView:
    names = {"employee": monitor.employee.name, "customer": monitor.employee.customer.name}
    return MonitorView.model_validate(vars(monitor) | names)


def _find(db: Transaction, caller: Caller, monitor_id: str) -> Monitor:
    monitor = db.get(Monitor, folded(monitor_id))
    if monitor is None or not caller.sees(monitor.employee.customer_id):
        raise NotFound("there is no monitor with that id; see `fleet monitor list`")
    return monitor


@router.get("/monitors")
def list_monitors(controller: TheController, whose: Whose) -> list[MonitorView]:
    theirs = select(Monitor).where(Monitor.employee.has(whose)).order_by(Monitor.target)
    with controller.read() as db:
        return [_view(monitor) for monitor in db.scalars(theirs)]


@router.get("/monitors/{monitor}")
def show_monitor(controller: TheController, caller: Anyone, monitor: str) -> MonitorView:
    with controller.read() as db:
        return _view(_find(db, caller, monitor))


@router.post("/employees/{employee}/monitors", status_code=201)
def add_monitor(
    controller: TheController, caller: Anyone, employee: str, new: NewMonitor
) -> MonitorView:
    """The employee covers it: a failure is an urgent event for it."""
    with controller.write() as db:
        found = find_employed(db, caller, employee)
        if new.repository is not None:
            linked = require_linked(db, found, normalise_repository(new.repository))
            kind, target = MonitorKind.CHECKS, linked.name
        else:
            kind, target = MonitorKind.SITE, _site(db, new.url or "")
        _require_room(db, found, target)
        monitor = Monitor(
            id=new_id("mon"),
            employee=found,
            kind=kind,
            target=target,
            expect=new.expect,
            health=Health.UNKNOWN,
            detail="it has not been looked at yet",
            checked_at=None,
            due_at=db.now,
        )
        db.add(monitor)
        record(db, caller.actor, "monitor.add", found.customer_id, found.full_name, id=monitor.id)
        db.announce(MONITORS_TOPIC)
        return _view(monitor)


def _site(db: Transaction, text: str) -> str:
    url = page_url(db.controller, text)
    return str(url.with_path(url.raw_path, encoded=True, keep_query=True))


def _require_room(db: Transaction, employee: Employee, target: str) -> None:
    if db.scalar(select(Monitor.id).filter_by(employee_id=employee.id, target=target)):
        raise Conflict(f"{employee.name} already covers {target}")
    theirs = Monitor.employee.has(customer_id=employee.customer_id)
    if db.execute(select(func.count(Monitor.id)).where(theirs)).scalar_one() >= MONITORS_A_CUSTOMER:
        raise Conflict(f"a customer may have {MONITORS_A_CUSTOMER:,} monitors; remove one")


@router.delete("/monitors/{monitor}", status_code=204)
def remove_monitor(controller: TheController, caller: Anyone, monitor: str) -> None:
    with controller.write() as db:
        found = _find(db, caller, monitor)
        employee = found.employee
        record(
            db,
            caller.actor,
            "monitor.remove",
            employee.customer_id,
            employee.full_name,
            id=found.id,
        )
        db.delete(found)
