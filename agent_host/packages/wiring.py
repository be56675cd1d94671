"""Runs apt for the employee, and installs the same packages again on its next computer."""

import asyncio
import logging
import time
import uuid
from pathlib import Path

from pydantic import BaseModel, Field

from agent_host import units
from agent_host.callers import Caller
from agent_host.declared import Declared
from agent_host.host import Host, Part, Tool
from agent_host.packages.rules import PackageName, objection, planned
from core.errors import Refusal
from core.link.machine import Assignment

MAX_PACKAGES = 1000
LISTS_FRESH_S = 3600
# The gateway may admit a new computer to the mirror a moment after it has become active.
RESTORE_DELAYS_S = (3, 30, 300, 3600)
# With policy-rc.d, this keeps a package's own service from starting, now or at the next boot.
PRESET = Path("/run/systemd/system-preset/00-fleet-start-nothing.preset")
PROPERTIES = (
    "Environment=DEBIAN_FRONTEND=noninteractive FLEET_START_NOTHING=1 LC_ALL=C",
    "RuntimeMaxSec=1800",
    f"RuntimeDirectory={PRESET.parent.relative_to('/run')}",
)
INSTALL = (
    *("apt-get", "install", "--yes", "--quiet", "--no-install-recommends", "--no-remove"),
    *("-o", "APT::Cmd::Pattern-Only=true", "-o", "DPkg::Lock::Timeout=120"),
    *("-o", "Dpkg::Options::=--force-confold", "-o", "Dpkg::Use-Pty=false"),
)

log = logging.getLogger(__name__)


class Packages(BaseModel):
    names: list[PackageName] = Field(default=[], max_length=MAX_PACKAGES)


class Wanted(BaseModel):
    packages: list[PackageName] = Field(min_length=1, max_length=100)


async def as_root(*command: str) -> str:
    """In a unit: it outlives the daemon, and is not of the group that the gateway trusts."""
    prepared = ["/bin/sh", "-c", f'echo "disable *" > {PRESET} && exec "$@"', "sh", *command]
    unit = f"fleet-apt-{uuid.uuid4().hex[:8]}"
    finished = await units.run(units.unit_command(unit, prepared, PROPERTIES))
    if finished.status != 0:
        raise Refusal(f"{command[0]} failed: {finished.errors.strip()[-600:]}")
    return finished.output


class Installer:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._declared = Declared(host.state_dir, "packages", Packages)
        self._lists_stale_at = 0.0

    async def install(self, wanted: Wanted, _: Caller) -> str:
        async with self._host.apt_lock:
            names = sorted({*self._declared.load().names, *wanted.packages})
            if len(names) > MAX_PACKAGES:
                raise Refusal(f"you may install at most {MAX_PACKAGES} packages by name")
            await self._install(wanted.packages)
            self._declared.save(Packages(names=names))
        return f"Installed: {' '.join(wanted.packages)}"

    async def on_assignment(self, assignment: Assignment) -> None:
        if assignment.active and self._declared.load().names:
            self._host.spawn(self._restore())

    async def _restore(self) -> None:
        # So that the first session on a new computer finds them.
        async with self._host.sessions.gap():
            if missing := await self._missing():
                await self._try(missing)
        for delay_s in RESTORE_DELAYS_S if missing else ():
            await asyncio.sleep(delay_s)
            # One by one, since a new image may lack one of them.
            for name in await self._missing():
                await self._try([name])

    async def _missing(self) -> list[str]:
        shown = "${db:Status-Status} ${Package} ${Provides}\n"
        listed = await units.run(["dpkg-query", "--show", "--showformat", shown])
        lines = (line.replace(",", " ").split() for line in listed.output.splitlines())
        present = {name for status, *names in lines if status == "installed" for name in names}
        return [name for name in self._declared.load().names if name not in present]

    async def _try(self, names: list[str]) -> None:
        try:
            async with self._host.apt_lock:
                await self._install(names)
        except Refusal as refusal:
            log.warning("could not install %s again: %s", " ".join(names), refusal)

    async def _install(self, names: list[str]) -> None:
        self._host.require_active()
        if problem := objection(names):
            raise Refusal(problem)
        if time.monotonic() >= self._lists_stale_at:
            # A power cut may have left an earlier installation half done.
            await as_root("dpkg", "--configure", "--pending")
            await as_root("apt-get", "update", "--quiet", "--error-on=any")
            self._lists_stale_at = time.monotonic() + LISTS_FRESH_S
        if problem := objection(planned(await as_root(*INSTALL, "--simulate", *names))):
            raise Refusal(problem)
        try:
            await as_root(*INSTALL, *names)
        except Refusal:
            self._lists_stale_at = 0.0  # The mirror may have moved on, or dpkg stopped halfway.
            raise


async def start(host: Host) -> None:
    installer = Installer(host)
    host.on_assignment(installer.on_assignment)
    description = "Install Debian packages by name."
    host.add_tool(Tool("install", description, Wanted, installer.install, "install"))


part = Part(start)
