"""Runs apt for the employee, and installs the same packages again on its next computer."""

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
            self._host.spawn(self._install_missing())

    async def _install_missing(self) -> None:
        async with self._host.apt_lock:
            listed = await units.run(["dpkg-query", "--show", "-f", "${Package} ${Provides}\n"])
            present = set(listed.output.replace(",", " ").split())
            if missing := [name for name in self._declared.load().names if name not in present]:
                await self._install(missing)

    async def _install(self, names: list[str]) -> None:
        if problem := objection(names):
            raise Refusal(problem)
        if time.monotonic() >= self._lists_stale_at:
            # A power cut may have left an earlier installation half done.
            await as_root("dpkg", "--configure", "--pending")
            await as_root("apt-get", "update", "--quiet", "--error-on=any")
            self._lists_stale_at = time.monotonic() + LISTS_FRESH_S
        if problem := objection(planned(await as_root(*INSTALL, "--simulate", *names))):
            raise Refusal(problem)
        await as_root(*INSTALL, *names)


async def start(host: Host) -> None:
    installer = Installer(host)
    host.on_assignment(installer.on_assignment)
    description = "Install Debian packages by name."
    host.add_tool(Tool("install", description, Wanted, installer.install, "install"))


part = Part(start)
