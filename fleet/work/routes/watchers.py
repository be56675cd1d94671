from datetime import datetime
from typing import Annotated

from anyio import to_thread
from pydantic import Field

from core.link.work import RunWatcher
from fleet.employees.lookup import find_employed, find_employee
from fleet.employees.tables import Employee
from fleet.errors import Conflict, Unavailable
from fleet.machines.lookup import computer_of
from fleet.names import Name
from fleet.routing import Anyone, TheController, View, api_router
from fleet.settings import Strict
from fleet.store.base import new_id
from fleet.store.database import Transaction
from fleet.work import watchers
from fleet.work.routes.shared import journal, watch
from fleet.work.routines import drop_waiting
from fleet.work.tables import Watcher, WatcherRun
from fleet.work.texts import EventText

MinutesApart = Annotated[int, Field(ge=watchers.MIN_MINUTES_APART, le=31 * 24 * 60)]

router = api_router("watchers")


class NewWatcher(Strict):
    name: Name
    command: EventText = Field(description="For /bin/sh. It reports by exiting 0 with output.")
    every_minutes: MinutesApart = 60


class WatcherChange(Strict):
    command: EventText | None = None
    every_minutes: MinutesApart | None = None
    paused: bool | None = None


class WatcherView(View):
    id: str
    name: str
    command: str
    every_minutes: int
    next_at: datetime | None
    last_run_at: datetime | None
    paused_by: str | None
    failures: int


class RunView(View):
    id: str
    at: datetime
    is_test: bool
    exit_status: int | None
    output: str
    errors: str


@router.get("/employees/{employee}/watchers")
def list_watchers(controller: TheController, caller: Anyone, employee: str) -> list[WatcherView]:
    with controller.read() as db:
        found = watchers.watchers_of(db, find_employee(db, caller, employee).id)
    return [WatcherView.model_validate(watcher) for watcher in found]


@router.post("/employees/{employee}/watchers", status_code=201)
def add_watcher(
    controller: TheController, caller: Anyone, employee: str, wanted: NewWatcher
) -> WatcherView:
    with controller.write() as db:
        found = find_employed(db, caller, employee)
        names = [watcher.name for watcher in watchers.watchers_of(db, found.id)]
        if wanted.name in names:
            raise Conflict(f"{found.name} already has a watcher called {wanted.name}")
        if len(names) >= watchers.MAX_WATCHERS:
            raise Conflict(f"an employee has at most {watchers.MAX_WATCHERS} watchers; remove one")
        db.add(row := Watcher(id=new_id("wat"), employee_id=found.id, **dict(wanted)))
        watchers.resume(db, row)
        journal(db, caller, "watcher.add", found, watcher=row.name)
    return WatcherView.model_validate(row)


@router.patch("/employees/{employee}/watchers/{watcher}")
def change_watcher(
    controller: TheController, caller: Anyone, employee: str, watcher: str, change: WatcherChange
) -> WatcherView:
    with controller.write() as db:
        found = find_employed(db, caller, employee)
        row = watchers.find_watcher(db, found, watcher)
        row.command = change.command or row.command
        row.every_minutes = change.every_minutes or row.every_minutes
        if change.paused:
            row.next_at, row.paused_by = None, caller.actor
        elif change.paused is False or row.next_at:
            watchers.resume(db, row)
        journal(db, caller, "watcher.set", found, watcher=row.name, paused=change.paused)
    return WatcherView.model_validate(row)


@router.delete("/employees/{employee}/watchers/{watcher}")
def remove_watcher(
    controller: TheController, caller: Anyone, employee: str, watcher: str
) -> WatcherView:
    with controller.write() as db:
        found = find_employee(db, caller, employee)
        row = watchers.find_watcher(db, found, watcher)
        drop_waiting(db, found, row.id)
        db.delete(row)
        journal(db, caller, "watcher.remove", found, watcher=row.name)
    return WatcherView.model_validate(row)


@router.get("/employees/{employee}/watchers/{watcher}/runs")
def list_runs(
    controller: TheController, caller: Anyone, employee: str, watcher: str
) -> list[RunView]:
    with controller.read() as db:
        row = watchers.find_watcher(db, find_employee(db, caller, employee), watcher)
        return [RunView.model_validate(run) for run in watchers.runs_of(db, row)]


@router.post("/employees/{employee}/watchers/{watcher}/test")
async def try_watcher(
    controller: TheController, caller: Anyone, employee: str, watcher: str
) -> RunView:
    """Runs it now. The result wakes nobody and counts for nothing."""

    def prepare() -> tuple[str, RunWatcher]:
        with controller.write() as db:
            found = find_employed(db, caller, employee)
            row = watchers.find_watcher(db, found, watcher)
            if not found.active or (computer := computer_of(db, found.id)) is None:
                raise Conflict(f"{found.name} is {found.status}, so nothing of its can run")
            journal(db, caller, "watcher.test", found, watcher=row.name)
            return computer.id, watchers.new_run(db, row, is_test=True)

    def look(db: Transaction, _: Employee) -> tuple[WatcherRun | None, bool]:
        run = db.get(WatcherRun, call.run_id)
        return run, run is None or run.exit_status is not None

    computer_id, call = await to_thread.run_sync(prepare)
    await controller.hub.call_async(computer_id, call, watchers.START_TIMEOUT_S)
    patience_s = watchers.RUN_TIMEOUT_S + watchers.START_TIMEOUT_S
    run = await watch(controller, lambda db: find_employee(db, caller, employee), look, patience_s)
    if run is None or run.exit_status is None:
        raise Unavailable("the computer did not report the run's result; see `fleet status`")
    return RunView.model_validate(run)
