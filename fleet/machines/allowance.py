"""Holds a machine back, rather than refusing it, when it asks too much of the controller."""


class Allowance:
    """Cost is paid afterwards, since a report's is known only once it has been handled."""

    def __init__(self, per_s: float, burst: float) -> None:
        self._per_s, self._burst = per_s, burst
        self._paid_until = float("-inf")

    def spend(self, amount: float, now: float) -> float:
        """How long to wait before spending more."""
        saved_since = now - self._burst / self._per_s
        self._paid_until = max(self._paid_until, saved_since) + amount / self._per_s
        return max(0, self._paid_until - now)
