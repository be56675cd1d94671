"""Turns between work sessions and the things that must happen between them."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass

from core.link.work import Outcome

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Running:
    session_id: str
    cgroup: str  # Relative to the root of the unified hierarchy.


@dataclass(frozen=True)
class Ending:
    session_id: str
    outcome: Outcome
    chat: bool
    # Whether anything of the employee's choosing had run, which might itself cause a failure.
    employee_acted: bool
    # Our own code broke: the daemon raised, or the runner exited by itself without a last word.
    crashed: bool = False


class Gate:
    def __init__(self) -> None:
        self.running: Running | None = None
        self._turn = asyncio.Lock()
        self._listeners: list[Callable[[Ending], Awaitable[None]]] = []
        self._start_listeners: list[Callable[[str], None]] = []

    @asynccontextmanager
    async def gap(self) -> AsyncIterator[None]:
        """Wait until no session runs, and start none until the block ends. Wakes are kept."""
        async with self._turn:
            yield

    def on_start(self, listener: Callable[[str], None]) -> None:
        """Listeners are given the session's id just before its unit starts."""
        self._start_listeners.append(listener)

    def begin(self, running: Running) -> None:
        self.running = running
        for listener in self._start_listeners:
            listener(running.session_id)

    def on_end(self, listener: Callable[[Ending], Awaitable[None]]) -> None:
        """Listeners hear of a session's end before the next session or gap begins."""
        self._listeners.append(listener)

    async def announce(self, ending: Ending) -> None:
        for listener in self._listeners:
            try:
                await listener(ending)
            except Exception:
                log.exception("a part failed on hearing of a session's end")
