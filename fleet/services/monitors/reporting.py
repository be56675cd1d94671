"""What follows a finding: the record of changes, events, and waking whoever covers it."""

from datetime import timedelta

from pydantic import BaseModel
from sqlalchemy import or_, select

from fleet.controller import Controller
from fleet.employees.tables import Employee
from fleet.events.publish import Event, publish, tell_manager
from fleet.services.monitors.probes import Finding
from fleet.services.tables import Health, Monitor, MonitorKind, MonitorSummaryDue
from fleet.store.database import Transaction
from fleet.work import status, waking
from fleet.work.decision import ON_CALL_REST
from fleet.work.news import leave_news

CHANGES_KEPT = 20
DETAIL_CHARS = 300
SUMMARY_EVERY = timedelta(minutes=30)


class Standing(BaseModel):
    id: str
    kind: MonitorKind
    target: str
    health: Health
    detail: str


class MonitorChanged(Event, Standing):
    """A monitored site or repository has failed or recovered, or was first found well."""

    TYPE = "monitor.changed"

    was: Health


class MonitorSummary(Event):
    """How the customer's monitors stand, every 30 minutes."""

    TYPE = "monitor.summary"

    up: int
    others: list[Standing]


def take_finding(db: Transaction, monitor: Monitor, finding: Finding) -> None:
    monitor.checked_at = db.now
    monitor.detail = "".join(filter(str.isprintable, finding.detail))[:DETAIL_CHARS]
    if finding.health in (Health.UNKNOWN, monitor.health):
        return
    was, monitor.health = monitor.health, finding.health
    change = {"at": db.now.isoformat(), "health": monitor.health, "detail": monitor.detail}
    monitor.changes = [*monitor.changes, change][-CHANGES_KEPT:]
    employee = monitor.employee
    publish(
        db, employee.customer_id, MonitorChanged(was=was, **dict(_standing(monitor))), employee.id
    )
    if monitor.health is Health.DOWN:
        _raise_alarm(db, monitor, employee)
    elif was is Health.DOWN:
        _report_recovery(db, monitor, employee)


def _raise_alarm(db: Transaction, monitor: Monitor, employee: Employee) -> None:
    alarm = f"{monitor.target} is failing: {monitor.detail}."
    waking.wake(db, employee, f"A monitor that you cover reports that {alarm}", urgent=True)
    rest = status.resting(db, employee)
    if rest and (rest.until is None or rest.until > db.now + ON_CALL_REST):
        monitor.manager_told = True
        text = f"{alarm} {employee.name} covers it, but cannot be woken: {rest.why}."
        tell_manager(db, employee, "monitor-failed", text)


def _report_recovery(db: Transaction, monitor: Monitor, employee: Employee) -> None:
    """The alarm may still be waiting for the employee's next shift."""
    text = f"{monitor.target} has recovered."
    leave_news(db, employee, f"A monitor that you cover reports that {text}")
    if monitor.manager_told:
        monitor.manager_told = False
        tell_manager(db, employee, "monitor-recovered", text)


def send_summaries(controller: Controller) -> None:
    with controller.read() as db:
        due = db.scalars(
            select(Employee.customer_id)
            .join(Monitor)
            .outerjoin(MonitorSummaryDue, MonitorSummaryDue.customer_id == Employee.customer_id)
            .where(Monitor.checked_at.is_not(None))
            .where(or_(MonitorSummaryDue.due_at.is_(None), MonitorSummaryDue.due_at <= db.now))
            .distinct()
        ).all()
    for customer_id in due:
        with controller.write() as db:
            theirs = select(Monitor).where(Monitor.employee.has(customer_id=customer_id))
            if monitors := db.scalars(theirs.order_by(Monitor.target)).all():
                others = [_standing(each) for each in monitors if each.health is not Health.UP]
                publish(
                    db, customer_id, MonitorSummary(up=len(monitors) - len(others), others=others)
                )
                db.merge(MonitorSummaryDue(customer_id=customer_id, due_at=db.now + SUMMARY_EVERY))


def _standing(monitor: Monitor) -> Standing:
    return Standing.model_validate(monitor, from_attributes=True)
