"""One project's share of requests: 3,600, refilled at one a second."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

CAPACITY = 3600
REFILL_PER_S = 1.0
# Kept for gateway failover, which must not wait behind a burst of hires.
RESERVE = 200

is_urgent: ContextVar[bool] = ContextVar("is_urgent", default=False)


@contextmanager
def urgently() -> Iterator[None]:
    token = is_urgent.set(True)
    try:
        yield
    finally:
        is_urgent.reset(token)


class Budget:
    def __init__(self, monotonic: Callable[[], float] = time.monotonic) -> None:
        self._monotonic = monotonic
        self._lock = threading.Lock()
        self._left = float(CAPACITY)
        self._counted_at = monotonic()

    @property
    def left(self) -> float:
        return min(CAPACITY, self._left + (self._monotonic() - self._counted_at) * REFILL_PER_S)

    @property
    def is_low(self) -> bool:
        """Polling may use the upper half freely; the rest is for acts."""
        return self.left < CAPACITY / 2

    def take(self, urgent: bool) -> float:
        """Spend one request and return 0, or return the seconds until one is free."""
        with self._lock:
            lacking = (1 if urgent else RESERVE + 1) - self.left
            if lacking > 0:
                return lacking / REFILL_PER_S
            self._set(self.left - 1)
            return 0

    def observe(self, remaining: int) -> None:
        """Hetzner's own count wins: other programs may use the project too."""
        with self._lock:
            self._set(remaining)

    def _set(self, left: float) -> None:
        self._left, self._counted_at = left, self._monotonic()
