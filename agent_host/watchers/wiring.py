"""Runs a watcher when asked. The controller keeps the schedule and counts the failures."""

import time

from agent_host import units
from agent_host.host import Host, Part
from agent_host.units import WATCHER_PREFIX
from core.link.messages import Done
from core.link.work import RunWatcher, WatcherRan

MAX_OUTPUT_CHARS = 8_000
TIMED_OUT = 124


async def start(host: Host) -> None:
    async def watch(order: RunWatcher) -> None:
        deadline = time.monotonic() + order.timeout_s
        finished = await units.run_as_employee(
            WATCHER_PREFIX + order.run_id, ["/bin/sh", "-c", order.command], order.timeout_s
        )
        if not host.active:
            return  # It was cut off, which says nothing about the watcher.
        ran = WatcherRan(
            run_id=order.run_id,
            exit_status=finished.status,
            output=finished.output[:MAX_OUTPUT_CHARS],
            errors=finished.errors[:MAX_OUTPUT_CHARS],
        )
        if finished.status != 0 and time.monotonic() >= deadline:
            ran.exit_status, ran.errors = TIMED_OUT, f"it ran for over {order.timeout_s} s"
        await host.link.report(ran)

    async def on_order(order: RunWatcher) -> Done:
        host.require_active()
        host.spawn(watch(order))
        return Done()

    host.link.on_call(RunWatcher, on_order)
    host.stop_when_inactive(f"{WATCHER_PREFIX}*")


part = Part(start)
