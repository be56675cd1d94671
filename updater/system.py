"""Debian's own security updates."""

import asyncio
from collections.abc import Sequence

from core.errors import Refusal

# A unit of its own: a restart of ours never cuts dpkg off, and apt gets none of our privileges.
OWN_UNIT = ("systemd-run", "--quiet", "--wait", "--collect", "--property=RuntimeMaxSec=1800")


class SystemUpdates:
    def __init__(self, prefix: Sequence[str] = OWN_UNIT) -> None:
        self._prefix = prefix

    async def download(self) -> None:
        await self._run("apt-get", "update", "--error-on=any")
        await self._run("unattended-upgrade", "--download-only")

    async def install(self) -> None:
        await self._run("unattended-upgrade")

    async def _run(self, *command: str) -> None:
        process = await asyncio.create_subprocess_exec(*self._prefix, *command)
        if status := await process.wait():
            raise Refusal(f"`{' '.join(command)}` ended with status {status}; see the system log")
