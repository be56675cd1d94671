"""A session's output on its way to the controller: in order, in few reports, within a limit."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Literal

from core.link.work import SessionOutput

MAX_OUTPUT_BYTES = 16 * 1024 * 1024
MAX_REPORT_BYTES = 512 * 1024
MAX_REPORTS = 20_000
PAUSE_S = 0.02
CUT_NOTE = b"\n[The rest is not kept: a session's output is limited to 16 MiB in 20,000 pieces.]\n"

Stream = Literal["stdout", "stderr", "log"]


class Outbox:
    def __init__(self, session_id: str, report: Callable[[SessionOutput], Awaitable[None]]) -> None:
        self._session_id = session_id
        self._report = report
        self._waiting: deque[tuple[Stream, bytearray]] = deque()
        self._bytes = self._pieces = 0
        self._full = False
        self._sending: asyncio.Task[None] | None = None

    def add(self, stream: Stream, data: bytes) -> None:
        if self._full:
            return
        self._bytes += len(data)
        if self._bytes > MAX_OUTPUT_BYTES or self._pieces >= MAX_REPORTS:
            self._full, stream, data = True, "stderr", CUT_NOTE
        last = self._waiting[-1] if self._waiting else None
        if last and last[0] == stream and len(last[1]) < MAX_REPORT_BYTES:
            last[1].extend(data)
        else:
            self._waiting.append((stream, bytearray(data)))
            self._pieces += 1
        if self._sending is None or self._sending.done():
            self._sending = asyncio.create_task(self._send())

    def log(self, line: str) -> None:
        self.add("log", f"{line}\n".encode())

    async def flush(self) -> None:
        if self._sending:
            await self._sending

    async def _send(self) -> None:
        await asyncio.sleep(PAUSE_S)
        while self._waiting:
            stream, data = self._waiting.popleft()
            await self._report(
                SessionOutput(session_id=self._session_id, stream=stream, data=bytes(data))
            )
