from datetime import datetime
from functools import partial
from typing import Annotated, Any

from anyio import to_thread
from fastapi import Query, Request
from pydantic import BaseModel
from sqlalchemy import select

from core.policy.filter import Hit, scan, scan_file, scan_json
from core.policy.filter.scanner import BLOCK_BYTES
from fleet.access.caller import Caller
from fleet.controller import Controller
from fleet.employees.lookup import find_employee
from fleet.filtering.guard import record_refusal
from fleet.filtering.tables import FilterRefusal
from fleet.names import Line
from fleet.routing import Anyone, TheController, View, api_router
from fleet.settings import Strict
from fleet.uploads import spooled

MAX_UPLOAD_BYTES = 1024**3

router = api_router("filter")


class Writing(Strict):
    """With `employee`, a hit is recorded as a refusal of that employee's `act`."""

    text: str = ""
    arguments: dict[str, Any] = {}
    employee: Line | None = None
    act: Line = "a text for the workspace"


class Verdict(BaseModel):
    passed: bool
    hits: list[Hit]


class RefusalView(View):
    at: datetime
    act: str
    findings: list[str]


def _verdict(
    controller: Controller, caller: Caller, employee: str | None, act: str, hits: list[Hit]
) -> Verdict:
    if employee is not None:
        with controller.write() if hits else controller.read() as db:
            found = find_employee(db, caller, employee)
            if hits:
                record_refusal(db, found, act, hits)
    return Verdict(passed=not hits, hits=hits)


@router.post("/filter")
def check_writing(controller: TheController, caller: Anyone, writing: Writing) -> Verdict:
    hits = scan(writing.text, "the text") + scan_json(writing.arguments, "the arguments")
    return _verdict(controller, caller, writing.employee, writing.act, hits)


@router.post("/filter/file")
async def check_file(
    controller: TheController,
    caller: Anyone,
    request: Request,
    name: Annotated[str, Query(min_length=1, max_length=4096)],
    employee: Line | None = None,
) -> Verdict:
    """The body is the file's own bytes."""
    async with spooled(request, MAX_UPLOAD_BYTES) as file:
        hits = await to_thread.run_sync(scan_file, name, iter(partial(file.read, BLOCK_BYTES), b""))
    return await to_thread.run_sync(_verdict, controller, caller, employee, "an upload", hits)


@router.get("/employees/{employee}/filter-refusals")
def list_refusals(controller: TheController, caller: Anyone, employee: str) -> list[RefusalView]:
    """The latest 200."""
    with controller.read() as db:
        own = select(FilterRefusal).filter_by(employee_id=find_employee(db, caller, employee).id)
        latest = db.scalars(own.order_by(FilterRefusal.id.desc()).limit(200))
        return [RefusalView.model_validate(each) for each in latest]
