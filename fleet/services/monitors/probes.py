"""One look at a site, or at a repository's checks. Nothing that a site says is kept."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from w3lib.encoding import html_to_unicode
from yarl import URL

from core.errors import Refusal
from fleet.controller import Controller
from fleet.github import tokens
from fleet.github.links import find_linked
from fleet.outbound import FAILURES, explain, read_up_to
from fleet.requests.merges.conditions import Check
from fleet.requests.merges.record import read_checks
from fleet.services.tables import Health, Monitor
from fleet.services.web import Web

SITE_BYTES = 8 * 1024
SITE_TIMEOUT_S = 10
# A run is cancelled whenever a newer one takes its place, which is no reason to wake anyone.
UNFINISHED = (None, "cancelled", "stale")


@dataclass(frozen=True)
class Finding:
    """UNKNOWN leaves the monitor's health as it was."""

    health: Health
    detail: str
    unreachable: bool = False


async def probe_site(web: Web, monitor: Monitor) -> Finding:
    """A failure counts only if a second look, at once, finds one too."""
    finding = await _look(web, monitor)
    return finding if finding.health is Health.UP else await _look(web, monitor)


async def _look(web: Web, monitor: Monitor) -> Finding:
    try:
        async with asyncio.timeout(SITE_TIMEOUT_S), web.get(URL(monitor.target)) as reply:
            start = await read_up_to(reply, SITE_BYTES) if monitor.expect else b""
    except FAILURES as failure:
        return Finding(Health.DOWN, explain(failure), unreachable=True)
    except Refusal:  # Its words may quote the site's.
        return Finding(Health.DOWN, "its redirects lead to no public page")
    if not reply.ok:
        return Finding(Health.DOWN, f"it answers with status {reply.status}")
    if monitor.expect:
        text = html_to_unicode(reply.headers.get("Content-Type"), start)[1]
        if monitor.expect not in text:
            return Finding(Health.DOWN, "its first 8 KB lack the expected text")
    return Finding(Health.UP, f"it answers with status {reply.status}")


def probe_checks(controller: Controller, monitor: Monitor) -> Finding:
    with controller.read() as db:
        repository = find_linked(db, monitor.employee, monitor.target)
    if repository is None:
        return Finding(Health.UNKNOWN, "the repository is no longer linked")
    try:
        reader = tokens.reader(controller, repository)
        tip = reader.tip(reader.get()["default_branch"])
        return judge_checks(read_checks(reader, tip) if tip else ())
    except Refusal as refusal:
        return Finding(Health.UNKNOWN, str(refusal))


def judge_checks(checks: Sequence[Check]) -> Finding:
    finished = [check for check in checks if check.conclusion not in UNFINISHED]
    if failed := sorted({check.name for check in finished if check.failed}):
        return Finding(Health.DOWN, f"failed on the default branch: {', '.join(failed)}")
    if not checks:
        return Finding(Health.UNKNOWN, "its newest commit has no checks")
    if len(finished) < len(checks):
        return Finding(Health.UNKNOWN, "some checks have not finished")
    return Finding(Health.UP, "the default branch's checks pass")
