"""Looking at the monitors that are due. The looks share one thread and one transaction."""

import asyncio
import logging
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import aclosing
from datetime import timedelta

from sqlalchemy import select
from yarl import URL

from fleet.controller import Controller
from fleet.errors import Unavailable
from fleet.services.monitors.probes import SITE_TIMEOUT_S, Finding, probe_checks, probe_site
from fleet.services.monitors.reporting import take_finding
from fleet.services.tables import Health, Monitor, MonitorKind
from fleet.services.web import Web

MONITORS_TOPIC = "monitors"
EVERY = {MonitorKind.SITE: timedelta(minutes=2), MonitorKind.CHECKS: timedelta(minutes=5)}
# A batch lasts as long as its slowest site, so small ones would fall behind.
LOOKS_A_BATCH = 1000
# Spreads a batch out, so that its handshakes do not crowd out the API's threads.
PAUSE_BETWEEN_LOOKS_S = 0.01
FINDINGS_A_TRANSACTION = 25
GITHUB_THREADS = 4
MASS_FAILURE_HOSTS = 5

log = logging.getLogger(__name__)


def look_at_sites(controller: Controller) -> None:
    while monitors := _due(controller, MonitorKind.SITE):
        findings = dict(zip(monitors, asyncio.run(_probe_sites(controller, monitors)), strict=True))
        if is_own_outage(findings):
            doubt = Finding(Health.UNKNOWN, "the controller seems to have lost its own network")
            _take(controller, dict.fromkeys(findings, doubt))
            raise Unavailable(f"no monitored site answers: {doubt.detail}")
        _take(controller, findings)


def look_at_checks(controller: Controller) -> None:
    while monitors := _due(controller, MonitorKind.CHECKS):
        with ThreadPoolExecutor(GITHUB_THREADS, "checks") as pool:
            looks = {each: pool.submit(probe_checks, controller, each) for each in monitors}
        _take(controller, {each: _finding_of(look) for each, look in looks.items()})


def is_own_outage(findings: Mapping[Monitor, Finding]) -> bool:
    """Nothing answers, although sites of several customers, on several hosts, were up."""
    were_up = [monitor for monitor in findings if monitor.health is Health.UP]
    return (
        all(finding.unreachable for finding in findings.values())
        and len({URL(monitor.target).host for monitor in were_up}) >= MASS_FAILURE_HOSTS
        and len({monitor.employee.customer_id for monitor in were_up}) > 1
    )


def _due(controller: Controller, kind: MonitorKind) -> Sequence[Monitor]:
    with controller.read() as db:
        due = select(Monitor).where(Monitor.kind == kind, Monitor.due_at <= db.now)
        return db.scalars(due.order_by(Monitor.due_at).limit(LOOKS_A_BATCH)).all()


async def _probe_sites(controller: Controller, monitors: Sequence[Monitor]) -> list[Finding]:
    # Names are resolved on threads. With the default few, some dead name servers would make every
    # other site seem down.
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(len(monitors), "lookup"))
    looks = []
    async with aclosing(Web(controller, SITE_TIMEOUT_S)) as web:
        for monitor in monitors:
            looks.append(asyncio.create_task(probe_site(web, monitor)))
            await asyncio.sleep(PAUSE_BETWEEN_LOOKS_S)
        await asyncio.wait(looks)
    return [_finding_of(look) for look in looks]


def _finding_of(look: asyncio.Task[Finding] | Future[Finding]) -> Finding:
    """A look that fails stays the first that is due, and would halt every other monitor."""
    try:
        return look.result()
    except Exception:
        log.exception("BUG: a monitor could not be looked at")
        return Finding(Health.UNKNOWN, "the controller failed to look; its log says why")


def _take(controller: Controller, findings: Mapping[Monitor, Finding]) -> None:
    by_id = {monitor.id: finding for monitor, finding in findings.items()}
    ids = list(by_id)
    for start in range(0, len(ids), FINDINGS_A_TRANSACTION):
        with controller.write() as db:
            some = Monitor.id.in_(ids[start : start + FINDINGS_A_TRANSACTION])
            for monitor in db.scalars(select(Monitor).where(some)).all():
                monitor.due_at = db.now + EVERY[monitor.kind]
                take_finding(db, monitor, by_id[monitor.id])
