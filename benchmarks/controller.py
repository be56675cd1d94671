"""One controller, and a fleet of simulated machines on the real link.

    python -m benchmarks.controller 5000

The controller is a process of its own, on SQLite unless FLEET_TEST_DATABASE is `postgresql`. Every
customer and employee is made through the API. The cloud, OpenRouter and the machines are in this
process, so they share the cores with it.
"""

import argparse
import gc
import logging
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from ipaddress import IPv4Network
from pathlib import Path
from typing import Any

import psutil

from core.link import work
from core.link.client import Link
from lab.simulated import SimulatedMachine, simulated_cloud
from tests.fleet.harness import PatientApi, free_port, make_folder, wait_until
from tests.fleet.work.office import openrouter

# A gateway and its computers.
MACHINES_PER_CUSTOMER = 10
IDLE_S = 30
WAKES = 300
WAKES_PER_S = 10
SCRAPE_EVERY_S = 15


class Wakes:
    """When each simulated computer was last handed a session. It answers at once."""

    def __init__(self) -> None:
        self.woken_at: dict[str, float] = {}

    def install(self, machine: SimulatedMachine, link: Link) -> None:
        async def take(duty: work.Duty) -> None:
            if (session := duty.session) and machine.assignment:
                self.woken_at.setdefault(machine.assignment.employee_id, time.monotonic())
                await link.report(work.SessionStarted(session_id=session.id))
                answered = [message.id for message in session.messages]
                await link.report(
                    work.SessionEnded(
                        session_id=session.id, outcome="completed", reply="Done.", answered=answered
                    )
                )

        link.on_section(work.Duty, take)


@contextmanager
def serving(folder: Path) -> Iterator[psutil.Process]:
    with subprocess.Popen([sys.executable, "-m", "cli", "serve", "--dir", folder]) as controller:
        try:
            yield psutil.Process(controller.pid)
        finally:
            controller.kill()


def populate(api: PatientApi, machines: int) -> None:
    def staff(number: int) -> None:
        api.add_customer(f"c{number}")
        hires = [
            api.post("/employees", name=f"e{number}-{each}", customer=f"c{number}")
            for each in range(MACHINES_PER_CUSTOMER - 1)
        ]
        for hire in hires:
            api.finish(hire)

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(staff, range(machines // MACHINES_PER_CUSTOMER)))


def measure_idle(api: PatientApi, controller: psutil.Process) -> None:
    calls, started = len(api.sim.cloud.calls), time.monotonic()
    controller.cpu_percent()
    time.sleep(IDLE_S)
    per_hour = (len(api.sim.cloud.calls) - calls) * 3600 / (time.monotonic() - started)
    print(
        f"idle: {controller.cpu_percent():.0f}% CPU, {controller.memory_info().rss >> 20} MB, "
        f"{per_hour:.0f} cloud requests an hour between sweeps"
    )


def measure_wakes(api: PatientApi, wakes: Wakes) -> None:
    wakes.woken_at.clear()
    employees = [each["id"] for each in api.get("/employees")]
    sent_at: dict[str, float] = {}

    def send(employee_id: str) -> None:
        sent_at[employee_id] = time.monotonic()
        api.post(f"/employees/{employee_id}/messages", text="Hello")

    chosen = random.sample(employees, min(WAKES, len(employees)))
    for number, employee_id in enumerate(chosen):
        if number % (SCRAPE_EVERY_S * WAKES_PER_S) == 0:
            threading.Thread(target=api.http.get, args=[f"{api.url}/metrics"]).start()
        threading.Thread(target=send, args=[employee_id]).start()
        time.sleep(1 / WAKES_PER_S)
    wait_until(lambda: sent_at.keys() <= wakes.woken_at.keys())
    delays_ms = [1000 * (wakes.woken_at[each] - at) for each, at in sent_at.items()]
    p99 = statistics.quantiles(delays_ms, n=100)[98]
    print(
        f"wake, {WAKES_PER_S} a second: p50 {statistics.median(delays_ms):.0f} ms, p99 {p99:.0f} ms"
    )


def measure_reads(api: PatientApi) -> None:
    environment = {"FLEET_URL": f"unix:{api.folder}/api.sock", "FLEET_TOKEN": api.token}
    for command in (
        "--help",
        "employee list",
        "employee show e1-1",
        "gateway list",
        "status",
        "metrics",
    ):
        times_ms = []
        for _ in range(5):
            started = time.monotonic()
            fleet = [str(Path(sys.executable).with_name("fleet")), *command.split()]
            subprocess.run(fleet, env=environment, stdout=subprocess.DEVNULL, check=True)
            times_ms.append(1000 * (time.monotonic() - started))
        print(f"fleet {command}: {statistics.median(times_ms):.0f} ms")


def all_linked(api: PatientApi) -> bool:
    machines = list(api.sim.backend.machines.values())
    return all(each.link and each.link.connected.is_set() for each in machines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("machines", type=int)
    machines = parser.parse_args().machines
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    logging.getLogger("core.link.client").setLevel(logging.ERROR)
    random.seed(1)
    with ExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        public, floating = (list(half) for half in IPv4Network("198.18.0.0/20").subnets())
        sim = stack.enter_context(
            simulated_cloud(root / "cloud", public_pool=public, floating_pool=floating)
        )
        # Hiring this many at Hetzner's pace would take hours.
        sim.cloud.rate_limit.limit = 10**9
        unlimited: Any = sim.cloud
        for kind in ("servers", "networks", "floating_ips"):
            getattr(unlimited, kind).quota = 10**6
        wakes = Wakes()
        sim.backend.programs.append(wakes.install)
        _, settings, secrets = stack.enter_context(openrouter())
        folder = root / "controller"
        api = PatientApi(folder, *make_folder(folder, sim, free_port(), settings, secrets), sim)
        with serving(folder) as controller:
            started = time.monotonic()
            populate(api, machines)
            print(f"{machines} machines made in {time.monotonic() - started:.0f} s")
            wait_until(lambda: all_linked(api), 300)
            # Collecting this process's heap would stop every machine at once, for seconds.
            gc.disable()
            measure_idle(api, controller)
            measure_wakes(api, wakes)
            measure_reads(api)
        calls, started = len(sim.cloud.calls), time.monotonic()
        with serving(folder) as controller:
            wait_until(lambda: not all_linked(api))
            wait_until(lambda: all_linked(api), 600)
            print(f"all linked again {time.monotonic() - started:.0f} s after a kill and restart")
            measure_wakes(api, wakes)
            measure_idle(api, controller)
            print(f"the sweep at the start made {len(sim.cloud.calls) - calls} cloud requests")
            unasked = [
                o for o in api.get("/operations", limit=10_000) if o["actor"] == "controller"
            ]
            print(f"gateways replaced by mistake: {len(unasked)}")
        # Or each link that is cancelled while it fails would print a traceback.
        logging.disable()


if __name__ == "__main__":
    main()
