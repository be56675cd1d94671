"""The controller's share of message to runner, and what idle employees cost it.

    python -m benchmarks.work

The computer is simulated, on the real link; the client and the controller share this process.
benchmarks/daemon.py times the whole way, to a real runner in the lab.
"""

import statistics
import tempfile
import threading
import time
from datetime import timedelta
from pathlib import Path

from sqlalchemy import insert, select

from core.link import work
from fleet.chores import run_once
from fleet.employees.tables import Employee
from fleet.store.base import Table
from fleet.usage import wiring as usage
from fleet.usage.tables import Account, DailyUsage, ModelKey
from fleet.work import wiring as sessions
from fleet.work.tables import Message, Schedule, Wake, WorkSession
from tests.fleet.work.office import Desk, Office, open_office

MESSAGES = 200
IDLE_EMPLOYEES = 5_000
PAST_SESSIONS = 20_000
OWN_COLUMNS = ("id", "name", "employee_id", "hash")


def clone(office: Office, table: type[Table], count: int, **changed: object) -> None:
    """Copies of the table's first row, each under ids of its own."""
    with office.api.controller.write() as db:
        row = dict(db.execute(select(table.__table__)).mappings().first() or {})
        own = [name for name in OWN_COLUMNS if isinstance(row.get(name), str)]
        row = {name: value for name, value in row.items() if name != "id" or "id" in own}
        copies = [row | dict.fromkeys(own, f"copy{n}") | changed for n in range(count)]
        db.execute(insert(table.__table__), copies)


def fill(office: Office, ada: Desk) -> None:
    """Thousands of employees, each with an event that waits for its shift; and a long past."""
    tomorrow = office.clock.now() + timedelta(days=1)
    ada.event()
    for table in (Employee, Account, ModelKey, DailyUsage):
        clone(office, table, IDLE_EMPLOYEES)
    clone(office, Schedule, IDLE_EMPLOYEES, look_at=tomorrow)
    clone(office, Wake, IDLE_EMPLOYEES, session_id=None)
    ada.work()
    clone(office, WorkSession, PAST_SESSIONS, employee_id=ada.id)
    clone(office, Message, PAST_SESSIONS, employee_id=ada.id)


def time_messages(ada: Desk, label: str) -> None:
    arrived, times_ms = threading.Event(), []
    arrivals: list[float] = []

    async def take(duty: work.Duty) -> None:
        if duty.session:
            arrivals.append(time.perf_counter())
            arrived.set()

    ada.machine.link.on_section(work.Duty, take)
    for _ in range(MESSAGES):
        ada.duty()
        arrived.clear()
        began = time.perf_counter()
        ada.say("Hello")
        assert arrived.wait(10)
        times_ms.append((arrivals[-1] - began) * 1000)
        ada.end(ada.duty().session)
    median, p99 = statistics.median(times_ms), statistics.quantiles(times_ms, n=100)[98]
    print(f"{label}: message to computer {median:.1f} ms median, {p99:.1f} ms p99")


def time_idling(office: Office, label: str) -> None:
    share = 0.0
    for chore in (*usage.subject.chores, *sessions.subject.chores):
        run_once(office.api.controller, chore)
        began = time.thread_time()
        for _ in range(20):
            run_once(office.api.controller, chore)
        share += (time.thread_time() - began) / 20 / chore.every_s
    print(f"{label}: scheduling and accounting take {share:.2%} of a core")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, open_office(Path(folder)) as office:
        ada = office.hire()
        time_messages(ada, "1 employee")
        time_idling(office, "1 employee")
        fill(office, ada)
        time_messages(ada, f"{IDLE_EMPLOYEES:,} employees, a long past")
        time_idling(office, f"{IDLE_EMPLOYEES:,} employees")


if __name__ == "__main__":
    main()
