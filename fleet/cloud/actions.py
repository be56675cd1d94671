"""Waits for Hetzner's actions. One poll serves every waiter."""

import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from fleet.cloud.budget import Budget, is_urgent
from fleet.cloud.errors import ActionFailed, CloudError

BATCH = 25
FIRST_POLL_S = 0.25
MAX_URGENT_GAP_S = 1.0
# A move waits five times, and may add 10 s in all.
MAX_GAP_S = 2.0
MAX_THRIFTY_GAP_S = 60.0
CHECK_IN_S = 1.0

Action = dict[str, Any]


def poll_gap_s(waited_s: float, *, urgent: bool, thrifty: bool) -> float:
    if urgent:
        return min(max(waited_s, FIRST_POLL_S), MAX_URGENT_GAP_S)
    if thrifty:
        return min(max(waited_s, 4 * FIRST_POLL_S), MAX_THRIFTY_GAP_S)
    return min(max(waited_s, FIRST_POLL_S), MAX_GAP_S)


@dataclass
class _Watch:
    action: Action
    slow: bool
    urgent: bool = field(default_factory=is_urgent.get)
    since: float = field(default_factory=time.monotonic)
    due_at: float = 0
    waiters: int = 0

    def put_off(self, now: float, budget: Budget) -> None:
        thrifty = self.slow or budget.is_low
        self.due_at = now + poll_gap_s(now - self.since, urgent=self.urgent, thrifty=thrifty)


class Actions:
    def __init__(self, fetch: Callable[[list[int]], list[Action]], budget: Budget) -> None:
        self._fetch = fetch
        self._budget = budget
        self._changed = threading.Condition()
        self._watches: dict[int, _Watch] = {}

    def hurry(self) -> None:
        """Something suggests that an action has ended: poll now."""
        with self._changed:
            for watch in self._watches.values():
                watch.due_at = 0
            self._changed.notify_all()

    def wait(
        self,
        actions: Iterable[Action],
        timeout_s: float = 600,
        slow: bool = False,
        check_in: Callable[[], None] = lambda: None,
    ) -> None:
        """Return when all have succeeded. `check_in` is called often, and may raise.

        A `slow` wait is polled ever more rarely, and counts on `hurry` to end it on time.
        """
        started = time.monotonic()
        with self._changed:
            own = [self._watches.setdefault(each["id"], _Watch(each, slow)) for each in actions]
            for watch in own:
                watch.waiters += 1
                watch.put_off(started, self._budget)
        try:
            while running := self._unfinished(own):
                check_in()
                if time.monotonic() - started > timeout_s:
                    command = running[0].action["command"]
                    raise CloudError(f"Hetzner has not finished {command} in {timeout_s:.0f} s")
                self._poll_if_due(running)
        finally:
            with self._changed:
                for watch in own:
                    watch.waiters -= 1
                    if not watch.waiters:
                        del self._watches[watch.action["id"]]

    def _unfinished(self, watches: list[_Watch]) -> list[_Watch]:
        for watch in watches:
            if watch.action["status"] == "error":
                reason = (watch.action.get("error") or {}).get("message", "no reason given")
                raise ActionFailed(f"Hetzner's {watch.action['command']} failed: {reason}")
        return [watch for watch in watches if watch.action["status"] == "running"]

    def _poll_if_due(self, own: list[_Watch]) -> None:
        with self._changed:
            now = time.monotonic()
            if (early_s := min(watch.due_at for watch in own) - now) > 0:
                self._changed.wait(min(early_s, CHECK_IN_S))
                return
            running = [w for w in self._watches.values() if w.action["status"] == "running"]
            riders = sorted(running, key=lambda watch: watch.due_at)
            batch = dict(list({w.action["id"]: w for w in [*own, *riders]}.items())[:BATCH])
            for watch in batch.values():
                watch.put_off(now, self._budget)
        answers = self._fetch(list(batch))
        with self._changed:
            for action in answers:
                batch[action["id"]].action = action
            self._changed.notify_all()
