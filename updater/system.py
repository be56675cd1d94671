"""Debian's own security updates: fetched at any time, installed daily in a gap."""

import asyncio
import logging
import random
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

from core.errors import Refusal
from core.link.client import Link
from core.link.updates import SystemUpdateFailed
from updater.gaps import CalledOff, Gaps

# A unit of its own: a restart of ours never cuts dpkg off, and apt gets none of our privileges.
OWN_UNIT = ("systemd-run", "--quiet", "--wait", "--collect", "--property=RuntimeMaxSec=1800")
INTERVAL = timedelta(days=1)
# Mirrors have their bad moments, which are no news for a manager.
TRIES = 3

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SystemUpdates:
    prefix: Sequence[str] = OWN_UNIT
    check_s: float = 3600

    async def keep(
        self, wanted: Callable[[], bool], gaps: Gaps, apt_lock: asyncio.Lock, link: Link
    ) -> None:
        failures, diary = 0, gaps.diary
        while True:
            await asyncio.sleep(self.check_s * random.uniform(0.5, 1.5))
            last, now = diary.last_system_update, gaps.clock.now()
            if not wanted() or (last and abs(now - last) < INTERVAL):
                continue
            try:
                async with apt_lock:
                    await self.download()
                # The gap first: a running session may need the lock to finish.
                async with gaps.gap(wanted), apt_lock:
                    await self.install()
            except CalledOff:
                continue
            except (Refusal, OSError) as error:
                log.warning("security updates: %s", error)
                if (failures := failures + 1) < TRIES:
                    continue
                with suppress(OSError):
                    await link.report(SystemUpdateFailed(note=str(error)))
            failures, diary.last_system_update = 0, now
            await asyncio.to_thread(diary.save)

    async def download(self) -> None:
        await self._run("apt-get", "update", "--error-on=any")
        await self._run("unattended-upgrade", "--download-only")

    async def install(self) -> None:
        await self._run("unattended-upgrade")

    async def _run(self, *command: str) -> None:
        process = await asyncio.create_subprocess_exec(*self.prefix, *command)
        if status := await process.wait():
            raise Refusal(f"`{' '.join(command)}` ended with status {status}; see the system log")
