"""Runs every check at once."""

import logging
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from core.errors import Refusal
from fleet.controller import Controller
from fleet.doctor import hetzner, own, providers
from fleet.doctor.findings import Finding, State, failed

CHECKS_AT_ONCE = 16

log = logging.getLogger(__name__)


def examine(controller: Controller) -> list[Finding]:
    """Gravest first."""
    checks = [
        own.settings_file(controller),
        own.folder(controller),
        own.backups(controller),
        own.viewer(controller),
        own.address(controller),
        own.public_certificate(controller),
        own.roles_and_tiers(controller),
        own.release_keys(controller),
        *(hetzner.project(controller, cloud) for cloud in controller.clouds.values()),
        providers.openrouter(controller),
        providers.github(controller),
        providers.anthropic(controller),
        providers.fal(controller),
        providers.cloudflare(controller),
        *(
            providers.workspace_tools(controller, customer, row)
            for customer, row in providers.connected_workspaces(controller)
        ),
    ]
    with ThreadPoolExecutor(CHECKS_AT_ONCE, "doctor") as pool:
        findings = [finding for found in pool.map(_run, checks) for finding in found]
    return sorted(findings, key=lambda finding: list(State).index(finding.state))


def _run(check: Iterator[Finding]) -> list[Finding]:
    """One check that breaks must not hide the others."""
    name = str(getattr(check, "__name__", "check")).replace("_", " ")
    try:
        return list(check)
    except (Refusal, OSError) as error:
        return [failed(name, error, "")]
    except Exception as error:
        log.exception("the check of %s broke", name)
        return [failed(name, f"an unexpected {type(error).__name__}", "see the controller's log")]
