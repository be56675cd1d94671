"""Times every API route, command and periodic chore, on a fleet with 90 days of records.

    python -m benchmarks.interfaces 1000 [--all]

The controller runs on SQLite in this process, with simulated machines on the real link. Operations
are only started here; the other benchmarks time them to their end.
"""

import argparse
import logging
import os
import resource
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.interfaces import commands
from benchmarks.interfaces.history import write_history
from fleet.chores import run_once
from tests.fleet.access.tenants import Tenants, two_tenants

EMPLOYEES_PER_CUSTOMER = 50
READS = 3
SLOWEST_SHOWN = 8
# The first waits for providers; the others are WebSockets.
UNTIMED = ("/v1/doctor", "/link", "/shell", "/socket")
# Each of these leaves less for the later routes to act on, so they come last, in this order.
LAST = ("DELETE", "/pause", "/suspend", "/lock", "/quarantine", "/offboard")

Timing = tuple[float, str]


def timed(name: str, act: Callable[[], object], rounds: int = 1) -> Timing:
    times_ms = []
    for _ in range(rounds):
        started = time.monotonic()
        outcome = act()
        times_ms.append(1000 * (time.monotonic() - started))
    return statistics.median(times_ms), f"{name} {outcome or ''}"


def hire(tenants: Tenants, employees: int) -> None:
    api = tenants.api
    cloud: Any = api.sim.cloud
    cloud.rate_limit.limit = 10**9
    cloud.servers.quota = cloud.networks.quota = cloud.floating_ips.quota = 10**6

    def staff(number: int) -> None:
        api.add_customer(f"c{number}")
        names = (f"e{number}-{each}" for each in range(EMPLOYEES_PER_CUSTOMER))
        for started in [api.post("/employees", name=name, customer=f"c{number}") for name in names]:
            api.finish(started)

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(staff, range(employees // EMPLOYEES_PER_CUSTOMER)))
    tenants.office.pass_time()


def time_routes(tenants: Tenants, reading: bool) -> Iterator[Timing]:
    """As an operator. Reads are not narrowed to a customer, which is their worst case."""

    def send(route: Any) -> str:
        response = tenants.send(route, tenants.api.token, filtered=not reading)
        return "" if response.is_success else f"(refused: {response.status_code})"

    def lateness(route: Any) -> tuple[bool, ...]:
        deletes_all = str(route) == "DELETE /v1/customers/{customer}"
        return deletes_all, *(word in str(route) for word in reversed(LAST))

    for route in sorted(tenants.routes, key=lateness):
        if (route.method == "GET") == reading and not route.path.endswith(UNTIMED):
            yield timed(str(route), partial(send, route), READS if reading else 1)


def time_commands(tenants: Tenants) -> Iterator[Timing]:
    reach = {"FLEET_URL": f"unix:{tenants.api.folder}/api.sock", "FLEET_TOKEN": tenants.api.token}
    for lines, rounds in ((commands.READING, READS), (commands.WRITING, 1)):
        for line in lines:
            run = partial(commands.run, line.format(**tenants.names), os.environ | reach)
            yield timed(f"fleet {line}", run, rounds)


def time_chores(tenants: Tenants) -> Iterator[Timing]:
    for subject in tenants.controller.subjects:
        for chore in subject.chores:
            name = f"{chore.run.__module__}.{chore.run.__name__}, every {chore.every_s:g} s"
            yield timed(name, partial(run_once, tenants.controller, chore), READS)


def report(title: str, timings: Iterator[Timing], show_all: bool) -> None:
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
    with tempfile.TemporaryDirectory() as root, two_tenants(Path(root)) as tenants:
        hire(tenants, options.employees)
        write_history(tenants.controller)
        size = sum(each.stat().st_size for each in tenants.api.folder.glob("*.db*"))
        print(f"{options.employees} employees, {size >> 20} MB of database")
        report("reading routes", time_routes(tenants, reading=True), options.all)
        report("commands", time_commands(tenants), options.all)
        report("chores", time_chores(tenants), options.all)
        report("writing routes", time_routes(tenants, reading=False), options.all)


if __name__ == "__main__":
    main()
