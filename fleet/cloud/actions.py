"""Waits for Hetzner's actions. One poll serves every waiter, and old actions are polled rarely."""

import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from fleet.cloud.budget import is_urgent
from fleet.cloud.errors import ActionFailed, CloudError

BATCH = 25
FIRST_POLL_S = 0.25
MAX_GAP_S = 60.0
MAX_URGENT_GAP_S = 1.0
CHECK_IN_S = 1.0

Action = dict[str, Any]


@dataclass
class _Watch:
    action: Action
    first_gap_s: float
    longest_gap_s: float
    since: float = field(default_factory=time.monotonic)
    due_at: float = 0
    waiters: int = 0

    def put_off(self, now: float) -> None:
        self.due_at = now + min(max(now - self.since, self.first_gap_s), self.longest_gap_s)


class Actions:
    def __init__(self, fetch: Callable[[list[int]], list[Action]]) -> None:
        self._fetch = fetch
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
        """Return when all have succeeded. `check_in` is called often, and may raise."""
        started = time.monotonic()
        gaps_s = (
            FIRST_POLL_S * (4 if slow else 1),
            MAX_URGENT_GAP_S if is_urgent.get() else MAX_GAP_S,
        )
        with self._changed:
            own = [self._watches.setdefault(each["id"], _Watch(each, *gaps_s)) for each in actions]
            for watch in own:
                watch.waiters += 1
                watch.put_off(started)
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
                watch.put_off(now)
        answers = self._fetch(list(batch))
        with self._changed:
            for action in answers:
                batch[action["id"]].action = action
            self._changed.notify_all()
