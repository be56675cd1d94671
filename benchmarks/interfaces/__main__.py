"""Times every API route, command and periodic chore, on a fleet with 90 days of records.

    python -m benchmarks.interfaces 1000 [--all]

The controller runs on SQLite in this process, with simulated machines on the real link. A command
waits for its operation; a route only starts one.
"""

import argparse
import gc
import logging
import resource
import statistics
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.interfaces import commands
from benchmarks.interfaces.stage import staged
from benchmarks.interfaces.stopwatch import timing_routes
from fleet.chores import run_once
from tests.fleet.access.tenants import Tenants

READS = 3
SLOWEST_SHOWN = 8
# Each of these leaves less for the later routes to act on, so they come last, in this order.
LAST = ("DELETE", "/pause", "/suspend", "/lock", "/quarantine", "/offboard")

Timing = tuple[float, str]


def timed(name: str, act: Callable[[], object], rounds: int = 1) -> Timing:
    times_ms = []
    for _ in range(rounds):
        started = time.monotonic()
        act()
        times_ms.append(1000 * (time.monotonic() - started))
    return statistics.median(times_ms), name


def call_routes(tenants: Tenants, reading: bool) -> None:
    """As an operator. Reads are not narrowed to a customer, which is their worst case."""

    def lateness(route: Any) -> tuple[bool, ...]:
        deletes_all = str(route) == "DELETE /v1/customers/{customer}"
        return deletes_all, *(word in str(route) for word in reversed(LAST))

    for route in sorted(tenants.routes, key=lateness):
        if (route.method == "GET") == reading and route.method != "WEBSOCKET":
            for _ in range(READS if reading else 1):
                tenants.send(route, tenants.api.token, filtered=not reading)


def time_commands(terminal: commands.Terminal, lines: list[str], rounds: int) -> Iterator[Timing]:
    for line in lines:
        yield timed(f"fleet {line}", partial(terminal.run, line), rounds)


def time_chores(tenants: Tenants) -> Iterator[Timing]:
    for subject in tenants.controller.subjects:
        for chore in subject.chores:
            name = f"{chore.run.__module__}.{chore.run.__name__}, every {chore.every_s:g} s"
            yield timed(name, partial(run_once, tenants.controller, chore), READS)


def report(title: str, timings: Iterable[Timing], show_all: bool) -> None:
    ranked = sorted(timings, reverse=True)
    print(f"{len(ranked)} {title}: median {statistics.median(ms for ms, _ in ranked):.0f} ms")
    for ms, name in ranked if show_all else ranked[:SLOWEST_SHOWN]:
        print(f"  {ms:8.0f} ms  {name}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("employees", type=int)
    parser.add_argument("--all", action="store_true", help="print every row, not only the slowest")
    options = parser.parse_args()
    logging.getLogger("core.link.client").setLevel(logging.ERROR)
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    if forgotten := list(commands.forgotten()):
        raise SystemExit(f"commands.py lacks: {', '.join(forgotten)}")
    with (
        tempfile.TemporaryDirectory() as root,
        timing_routes() as route_ms,
        staged(Path(root), options.employees) as (tenants, terminal),
    ):
        gc.freeze()  # The simulated machines' objects would slow the controller's collections.
        size = sum(each.stat().st_size for each in tenants.api.folder.glob("*.db*"))
        print(f"{options.employees} employees, {size >> 20} MB of database")
        route_ms.clear()
        call_routes(tenants, reading=True)
        reads = {route: list(times_ms) for route, times_ms in route_ms.items()}
        report("reading commands", time_commands(terminal, commands.READING, READS), options.all)
        report("chores", time_chores(tenants), options.all)
        report("writing commands", time_commands(terminal, commands.WRITING, 1), options.all)
        call_routes(tenants, reading=False)
        routes = [(statistics.median(ms), route) for route, ms in (route_ms | reads).items()]
        report("reading routes", (r for r in routes if r[1].startswith("GET")), options.all)
        report("writing routes", (r for r in routes if not r[1].startswith("GET")), options.all)
        print("not reached:", *sorted(set(map(str, tenants.routes)) - route_ms.keys()), sep="\n  ")
        logging.disable()


if __name__ == "__main__":
    main()
