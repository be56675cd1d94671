"""A session's output on its way to the controller: in few reports, within a limit."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Literal

from core.link.work import MAX_OUTPUT_BYTES, SessionOutput

MAX_REPORT_BYTES = 512 * 1024
FIRST_PAUSE_S = 0.02
# Each report is a write to two disks, so a long trickle is gathered for longer and longer.
PAUSE_GROWTH_S = 0.001

Stream = Literal["stdout", "stderr", "log"]


class Outbox:
    def __init__(self, session_id: str, report: Callable[[SessionOutput], Awaitable[None]]) -> None:
        self._session_id = session_id
        self._report = report
        self._waiting: dict[Stream, bytearray] = {}
        self._room = MAX_OUTPUT_BYTES
        self._pause_s = FIRST_PAUSE_S
        self._hurry = asyncio.Event()
        self._sending: asyncio.Task[None] | None = None

    def add(self, stream: Stream, data: bytes) -> None:
        if self._room < 0:
            return
        self._room -= len(data)
        self._waiting.setdefault(stream, bytearray()).extend(data)
        if self._sending is None or self._sending.done():
            self._sending = asyncio.create_task(self._send())

    def log(self, line: str) -> None:
        self.add("log", f"{line}\n".encode())

    async def keep_up(self) -> None:
        """Holds a fast writer back, so that its output does not pile up in memory."""
        if sum(map(len, self._waiting.values())) > MAX_REPORT_BYTES:
            await self.flush()

    async def flush(self) -> None:
        self._hurry.set()
        if self._sending:
            await self._sending
        self._hurry.clear()

    async def _send(self) -> None:
        while self._waiting:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._hurry.wait(), self._pause_s)
            self._pause_s += PAUSE_GROWTH_S
            batch, self._waiting = self._waiting, {}
            for stream, data in batch.items():
                for start in range(0, len(data), MAX_REPORT_BYTES):
                    piece = bytes(data[start : start + MAX_REPORT_BYTES])
                    await self._report(
                        SessionOutput(session_id=self._session_id, stream=stream, data=piece)
                    )
