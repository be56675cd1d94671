"""When software may change on a machine: between sessions, and not soon after a chat."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass
from datetime import timedelta

from core.clock import Clock
from updater.records import Diary

Hold = Callable[[], AbstractAsyncContextManager[object]]

RECHECK_S = 0.5


class CalledOff(Exception):
    """What was waiting for a gap is no longer wanted."""


@dataclass
class Gaps:
    hold_sessions: Hold
    diary: Diary
    clock: Clock
    chat_quiet_s: float = 600

    async def await_quiet(self, wanted: Callable[[], bool]) -> None:
        while wanted():
            if self._is_quiet():
                return
            await asyncio.sleep(RECHECK_S)
        raise CalledOff

    @asynccontextmanager
    async def gap(self, wanted: Callable[[], bool]) -> AsyncIterator[None]:
        while True:
            await self.await_quiet(wanted)
            async with self.hold_sessions():
                # The session that was waited for may itself have been a chat.
                if wanted() and self._is_quiet():
                    yield
                    return

    def _is_quiet(self) -> bool:
        chat = self.diary.last_chat
        return chat is None or abs(self.clock.now() - chat) >= timedelta(seconds=self.chat_quiet_s)
