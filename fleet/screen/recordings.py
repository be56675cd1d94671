"""Recordings of sessions and take-overs: taken from computers, handed out, and deleted on time."""

import shutil
from datetime import datetime, timedelta
from pathlib import Path

from anyio import to_thread
from fastapi import Request
from fastapi.responses import FileResponse
from sqlalchemy import delete, select

from core.link.screen import MAX_RECORDING_BYTES, RECORDING_PATH
from fleet.controller import Controller
from fleet.employees.lookup import find_employee
from fleet.employees.tables import Employee
from fleet.errors import NotFound
from fleet.journal.chain import record
from fleet.machines.lookup import require_acting_employee
from fleet.machines.tables import Machine
from fleet.routing import Anyone, CallingMachine, TheController, View, api_router, machine_router
from fleet.screen.links import require_viewer
from fleet.screen.tables import Recording
from fleet.store.database import Transaction
from fleet.uploads import save_body
from fleet.work.tables import WorkSession

KEPT_FOR = timedelta(days=14)
MAX_LISTED = 1000

api = api_router("screen")
from_machines = machine_router()


class RecordingView(View):
    id: str
    size_bytes: int
    created_at: datetime


def _folder(controller: Controller, customer_id: str) -> Path:
    return controller.files("recordings") / customer_id


def _file(controller: Controller, recording: Recording) -> Path:
    return _folder(controller, recording.customer_id) / f"{recording.id}.mp4"


@from_machines.put(RECORDING_PATH, status_code=204)
async def take_recording(
    controller: TheController, computer: CallingMachine, session_id: str, request: Request
) -> None:
    recording = await to_thread.run_sync(_expect, controller, computer, session_id)
    path = _file(controller, recording)
    # The first one stands: a computer cannot rewrite what it has shown.
    if recording.size_bytes:
        async for _ in request.stream():
            pass
        return
    path.parent.mkdir(exist_ok=True)
    await save_body(request, path, MAX_RECORDING_BYTES)
    recording.size_bytes = path.stat().st_size
    await to_thread.run_sync(_store, controller, recording)


def _expect(controller: Controller, computer: Machine, recording_id: str) -> Recording:
    """The row comes before the file, so that no file can outlive its 14 days unseen."""
    with controller.write() as db:
        employee = require_acting_employee(db, computer)
        known = db.get(Recording, recording_id) or db.get(WorkSession, recording_id)
        if known is None or known.employee_id != employee.id:
            raise NotFound("this computer's employee has had no such session or take-over")
        return _row(db, employee, recording_id)


def expect_take_over(controller: Controller, computer: Machine, recording_id: str) -> None:
    with controller.write() as db:
        _row(db, require_acting_employee(db, computer), recording_id)


def _row(db: Transaction, employee: Employee, recording_id: str) -> Recording:
    if (recording := db.get(Recording, recording_id)) is None:
        owners = {"customer_id": employee.customer_id, "employee_id": employee.id}
        db.add(recording := Recording(id=recording_id, size_bytes=0, created_at=db.now, **owners))
    return recording


def _store(controller: Controller, recording: Recording) -> None:
    with controller.write() as db:
        db.merge(recording)


@api.get("/employees/{employee}/recordings")
def list_recordings(
    controller: TheController, caller: Anyone, employee: str
) -> list[RecordingView]:
    """Newest first. A work session's recording has its id; a take-over's begins with `tak_`."""
    with controller.read() as db:
        found = find_employee(db, caller, employee)
        require_viewer(caller, found)
        query = select(Recording).where(Recording.employee_id == found.id, Recording.size_bytes > 0)
        rows = db.scalars(query.order_by(Recording.created_at.desc()).limit(MAX_LISTED))
        return [RecordingView.model_validate(row) for row in rows]


@api.get("/employees/{employee}/recordings/{session}", response_class=FileResponse)
def get_recording(
    controller: TheController, caller: Anyone, employee: str, session: str
) -> FileResponse:
    with controller.write() as db:
        found = find_employee(db, caller, employee)
        require_viewer(caller, found)
        recording = db.get(Recording, session)
        if recording is None or recording.employee_id != found.id or not recording.size_bytes:
            raise NotFound(f"{found.full_name} has no such recording; see `fleet recording list`")
        record(db, caller.actor, "screen.replay", found.customer_id, found.full_name, id=session)
        return FileResponse(_file(controller, recording), media_type="video/mp4")


def delete_old(controller: Controller) -> None:
    with controller.read() as db:
        is_old = Recording.created_at <= db.now - KEPT_FOR
        old = db.scalars(select(Recording).where(is_old)).all()
    for recording in old:
        _file(controller, recording).unlink(missing_ok=True)
    with controller.write() as db:
        db.execute(delete(Recording).where(is_old))


def delete_customers(controller: Controller, customer_id: str) -> None:
    shutil.rmtree(_folder(controller, customer_id), ignore_errors=True)
