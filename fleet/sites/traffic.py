"""The daily record of each employee's connections, added up from its gateway's reports."""

from collections.abc import Iterable
from datetime import UTC, date, datetime, timedelta
from typing import TypeVar

from prometheus_client import Counter
from sqlalchemy import delete, select

from core.errors import Refusal
from core.link.bootstrap import MachineKind
from core.link.gateway import RefusedName, SiteUse, Traffic
from core.policy.refusals import Attempt, Reason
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

Key = dict[str, object]
LineT = TypeVar("LineT", SiteUse, RefusedName)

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
    for refused in report.refused:
        REFUSALS.labels(refused.reason).inc(refused.count)
    for day, uses in _by_day(report.used, owners):
        _add_uses(db, day, uses)
    for day, refusals in _by_day(report.refused, owners):
        for attempt in Attempt:
            alike = [each for each in refusals if each.attempt is attempt]
            _add_refusals(db, day | {"attempt": attempt}, alike)


def _day(minute: datetime) -> date:
    return minute.astimezone(UTC).date()


def _by_day(lines: Iterable[LineT], owners: set[str]) -> list[tuple[Key, list[LineT]]]:
    grouped: dict[tuple[str, date], list[LineT]] = {}
    for line in lines:
        if line.owner in owners:
            grouped.setdefault((line.owner, _day(line.minute)), []).append(line)
    return [({"employee_id": owner, "day": day}, own) for (owner, day), own in grouped.items()]


def _add_uses(db: Transaction, day: Key, uses: list[SiteUse]) -> None:
    rows = {row.site: row for row in db.scalars(select(DailyUse).filter_by(**day))}
    for use in uses:
        site = use.site if use.site in rows or len(rows) < MAX_USED_NAMES else ""
        if site not in rows:
            rows[site] = DailyUse(**day, site=site, connections=0, bytes_sent=0, bytes_received=0)
            db.add(rows[site])
        rows[site].connections += use.connections
        rows[site].bytes_sent += use.bytes_sent
        rows[site].bytes_received += use.bytes_received
        CONNECTIONS.inc(use.connections)
        BYTES.labels("sent").inc(use.bytes_sent)
        BYTES.labels("received").inc(use.bytes_received)


def _add_refusals(db: Transaction, day: Key, refusals: list[RefusedName]) -> None:
    stored = db.scalars(select(DailyRefusal).filter_by(**day)) if refusals else ()
    rows = {(row.name, row.reason): row for row in stored}
    names = {name for name, _ in rows if name}
    for refused in refusals:
        if refused.name and len(names) < MAX_REFUSED_NAMES:
            names.add(refused.name)
        name, reason = refused.name if refused.name in names else "", refused.reason
        if (name, reason) not in rows:
            rows[name, reason] = DailyRefusal(**day, name=name, reason=reason, count=0)
            db.add(rows[name, reason])
        rows[name, reason].count += refused.count


def forget_old_traffic(controller: Controller) -> None:
    with controller.write() as db:
        for table in (DailyUse, DailyRefusal):
            db.execute(delete(table).where(table.day < _day(db.now - KEPT)))
