"""The daily record of each employee's connections, added up from its gateway's reports."""

from datetime import UTC, date, datetime, timedelta

from prometheus_client import Counter
from sqlalchemy import delete, func, select

from core.errors import Refusal
from core.link.bootstrap import MachineKind
from core.link.gateway import RefusedName, SiteUse, Traffic
from core.policy.refusals import Reason
from fleet.controller import Controller
from fleet.employees.tables import Employee
from fleet.machines.tables import Machine
from fleet.metrics import counter
from fleet.sites.tables import DailyRefusal, DailyUse, LastBatch
from fleet.store.database import Transaction

KEPT = timedelta(days=90)
# Past these, a day's further names are counted together under the empty name.
MAX_REFUSED_NAMES = 200
MAX_USED_NAMES = 2000

CONNECTIONS = Counter("fleet_gateway_connections", "Connections that gateways relayed.")
BYTES = counter("fleet_gateway_bytes", "Bytes relayed.", "direction", ["sent", "received"])
REFUSALS = counter("fleet_gateway_refusals", "Lookups and connections refused.", "reason", Reason)


def take_traffic(db: Transaction, gateway: Machine, report: Traffic) -> None:
    if gateway.kind is not MachineKind.GATEWAY:
        raise Refusal("only a gateway reports traffic")
    if (last := db.get(LastBatch, gateway.id)) and last.batch == report.batch:
        return
    db.merge(LastBatch(machine_id=gateway.id, batch=report.batch))
    owners = set(db.scalars(select(Employee.id).filter_by(customer_id=gateway.customer_id)))
    for use in report.used:
        if use.owner in owners:
            _add_use(db, use)
    for refused in report.refused:
        REFUSALS.labels(refused.reason).inc(refused.count)
        if refused.owner in owners:
            _add_refusal(db, refused)


def _day(minute: datetime) -> date:
    return minute.astimezone(UTC).date()


def _add_use(db: Transaction, use: SiteUse) -> None:
    day = {"employee_id": use.owner, "day": _day(use.minute)}
    key = day | {"site": use.site}
    names = select(func.count()).select_from(DailyUse).filter_by(**day)
    if db.get(DailyUse, key) is None and db.scalars(names).one() >= MAX_USED_NAMES:
        key["site"] = ""
    row = db.get(DailyUse, key) or DailyUse(**key, connections=0, bytes_sent=0, bytes_received=0)
    row.connections += use.connections
    row.bytes_sent += use.bytes_sent
    row.bytes_received += use.bytes_received
    db.add(row)
    CONNECTIONS.inc(use.connections)
    BYTES.labels("sent").inc(use.bytes_sent)
    BYTES.labels("received").inc(use.bytes_received)


def _add_refusal(db: Transaction, refused: RefusedName) -> None:
    day = {"employee_id": refused.owner, "day": _day(refused.minute), "attempt": refused.attempt}
    names = set(db.scalars(select(DailyRefusal.name).filter_by(**day))) - {""}
    name = refused.name if refused.name in names or len(names) < MAX_REFUSED_NAMES else ""
    key = day | {"name": name, "reason": refused.reason}
    row = db.get(DailyRefusal, key) or DailyRefusal(**key, count=0)
    row.count += refused.count
    db.add(row)


def forget_old_traffic(controller: Controller) -> None:
    with controller.write() as db:
        for table in (DailyUse, DailyRefusal):
            db.execute(delete(table).where(table.day < _day(db.now - KEPT)))
