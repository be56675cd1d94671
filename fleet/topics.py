"""Lets a thread or task sleep until something that it waits for may have changed."""

import asyncio
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

from anyio import to_thread

# Another process's changes are not announced here, so waiters also look on their own.
LOOK_AGAIN_S = 1.0

T = TypeVar("T")


class Topics:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._listeners: dict[str, set[Callable[[], object]]] = {}

    def announce(self, topic: str) -> None:
        with self._lock:
            for listener in self._listeners.get(topic, ()):
                listener()

    @contextmanager
    def listening(self, topic: str, listener: Callable[[], object]) -> Iterator[None]:
        with self._lock:
            self._listeners.setdefault(topic, set()).add(listener)
        try:
            yield
        finally:
            with self._lock:
                self._listeners[topic].discard(listener)
                if not self._listeners[topic]:
                    del self._listeners[topic]

    def wait(self, topic: str, look: Callable[[], T], timeout_s: float) -> T:
        """Return the first true result of `look`, or its last one when the time is up."""
        deadline = time.monotonic() + timeout_s
        changed = threading.Event()
        with self.listening(topic, changed.set):
            while not (found := look()) and (left_s := deadline - time.monotonic()) > 0:
                changed.wait(min(left_s, LOOK_AGAIN_S))
                changed.clear()
        return found

    async def wait_async(self, topic: str, look: Callable[[], T], timeout_s: float) -> T:
        """The same for a long poll: it holds a thread only while `look` runs."""
        deadline = time.monotonic() + timeout_s
        changed = asyncio.Event()
        loop = asyncio.get_running_loop()
        with self.listening(topic, lambda: loop.call_soon_threadsafe(changed.set)):
            while not (found := await to_thread.run_sync(look)):
                if (left_s := deadline - time.monotonic()) <= 0:
                    break
                with suppress(TimeoutError):
                    await asyncio.wait_for(changed.wait(), min(left_s, LOOK_AGAIN_S))
                changed.clear()
        return found
