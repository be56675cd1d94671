"""Watchers: commands that run on the computer, and wake the employee when they print something."""

import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

from sqlalchemy import delete, exists, select

from core.errors import Refusal
from core.link import work
from core.link.calls import LinkDown
from fleet.controller import Controller
from fleet.employees.tables import Employee
from fleet.errors import NotFound
from fleet.events.publish import tell_manager
from fleet.journal.chain import CONTROLLER, record
from fleet.machines.lookup import computer_of
from fleet.machines.tables import Machine
from fleet.store.base import new_id
from fleet.store.database import Transaction
from fleet.work.closing import work_topic
from fleet.work.decision import Cause
from fleet.work.scheduler import consider
from fleet.work.screening import screened, withheld
from fleet.work.tables import Wake, Watcher, WatcherRun
from fleet.work.texts import MAX_EVENT_CHARS, cut, tidy

MIN_MINUTES_APART = 15
MAX_WATCHERS = 10
MAX_FAILURES = 5
RUN_TIMEOUT_S = 60
START_TIMEOUT_S = 10
STARTS_AT_ONCE = 16
RUNS_KEPT = 20
MAX_ERROR_CHARS = 1_000

log = logging.getLogger(__name__)


def watchers_of(db: Transaction, employee_id: str) -> Sequence[Watcher]:
    own = select(Watcher).where(Watcher.employee_id == employee_id)
    return db.scalars(own.order_by(Watcher.name)).all()


def find_watcher(db: Transaction, employee: Employee, reference: str) -> Watcher:
    for watcher in watchers_of(db, employee.id):
        if reference.strip().lower() in (watcher.id, watcher.name):
            return watcher
    raise NotFound(f"{employee.name} has no watcher {reference[:60]!r}; see `fleet watcher list`")


def runs_of(db: Transaction, watcher: Watcher) -> Sequence[WatcherRun]:
    """Newest first."""
    runs = select(WatcherRun).where(WatcherRun.watcher_id == watcher.id)
    return db.scalars(runs.order_by(WatcherRun.at.desc())).all()


def resume(db: Transaction, watcher: Watcher) -> None:
    """Pausing and resuming is no way to run it more often."""
    apart = timedelta(minutes=watcher.every_minutes)
    watcher.next_at = max(db.now, watcher.last_run_at + apart) if watcher.last_run_at else db.now
    watcher.paused_by, watcher.failures = None, 0


def new_run(db: Transaction, watcher: Watcher, *, is_test: bool) -> work.RunWatcher:
    old = [run.id for run in runs_of(db, watcher)[RUNS_KEPT - 1 :]]
    db.execute(delete(WatcherRun).where(WatcherRun.id.in_(old)))
    db.add(run := WatcherRun(id=new_id("run"), watcher_id=watcher.id, at=db.now, is_test=is_test))
    return work.RunWatcher(run_id=run.id, command=watcher.command, timeout_s=RUN_TIMEOUT_S)


def run_due_watchers(controller: Controller) -> None:
    with controller.read() as db:
        due = db.scalars(select(Watcher.id).where(Watcher.next_at <= db.now)).all()
    with ThreadPoolExecutor(STARTS_AT_ONCE, "watcher") as pool:
        list(pool.map(lambda watcher_id: _run(controller, watcher_id), due))


def _run(controller: Controller, watcher_id: str) -> None:
    with controller.write() as db:
        watcher = db.get(Watcher, watcher_id)
        if watcher is None or watcher.next_at is None or watcher.next_at > db.now:
            return
        watcher.next_at = db.now + timedelta(minutes=watcher.every_minutes)
        employee = db.get_one(Employee, watcher.employee_id)
        computer = computer_of(db, employee.id)
        # While its last report waits, running it again would only pile up more of the same.
        unread = exists().where(
            Wake.employee_id == employee.id, Wake.source == watcher.id, ~Wake.dormant
        )
        if computer is None or not employee.active or db.scalar(select(unread)):
            return
        if not controller.hub.is_connected(computer.id):
            watcher.next_at = db.now + timedelta(minutes=1)
            return
        watcher.last_run_at = db.now
        call = new_run(db, watcher, is_test=False)
    try:
        controller.hub.call(computer.id, call, START_TIMEOUT_S)
    except (LinkDown, Refusal) as error:
        log.warning("could not start %s: %s", watcher_id, error)


def take_result(db: Transaction, machine: Machine, result: work.WatcherRan) -> None:
    run = db.get(WatcherRun, result.run_id)
    if run is None or run.exit_status is not None:
        return
    watcher = db.get_one(Watcher, run.watcher_id)
    if watcher.employee_id != machine.employee_id:
        raise Refusal("the watcher is not this machine's")
    employee = db.get_one(Employee, watcher.employee_id)
    run.exit_status = result.exit_status
    run.output = screened(db, employee, "watcher's report", result.output, MAX_EVENT_CHARS)
    run.errors = cut(withheld(result.errors) or tidy(result.errors), MAX_ERROR_CHARS)
    db.announce(work_topic(employee.id))
    if run.is_test or watcher.next_at is None:
        return
    watcher.failures = watcher.failures + 1 if run.exit_status else 0
    if watcher.failures >= MAX_FAILURES:
        _pause_failing(db, employee, watcher)
    elif run.output and not run.exit_status:
        text = f"Your watcher {watcher.name} reports:\n{run.output}"
        cause, source = Cause.WATCHER, watcher.id
        db.add(Wake(employee_id=employee.id, cause=cause, at=db.now, text=text, source=source))
        consider(db, employee)


def _pause_failing(db: Transaction, employee: Employee, watcher: Watcher) -> None:
    watcher.next_at, watcher.paused_by = None, CONTROLLER
    text = f"{employee.name}'s watcher {watcher.name} failed {MAX_FAILURES} times and is paused."
    tell_manager(db, employee, "watcher-paused", text)
    target = employee.full_name
    record(db, CONTROLLER, "watcher.pause", employee.customer_id, target, watcher=watcher.name)
