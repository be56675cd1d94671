"""What the routes of this subject have in common."""

from collections.abc import Callable
from typing import Annotated, TypeVar

from anyio import to_thread
from fastapi import Query

from fleet.access.caller import Caller
from fleet.controller import Controller
from fleet.employees.tables import Employee
from fleet.journal.chain import record
from fleet.store.database import Transaction
from fleet.work.closing import work_topic

T = TypeVar("T")

WaitSeconds = Annotated[float, Query(ge=0, le=60, description="Wait this long for a change.")]
PageSize = Annotated[int, Query(ge=1, le=1000)]
RowNumber = Annotated[int, Query(ge=0, lt=1 << 62)]


def journal(
    db: Transaction, caller: Caller, action: str, employee: Employee, **details: object
) -> None:
    record(db, caller.actor, action, employee.customer_id, employee.full_name, **details)


async def watch(
    controller: Controller,
    find: Callable[[Transaction], Employee],
    look: Callable[[Transaction, Employee], tuple[T, bool]],
    wait_s: float,
) -> T:
    """Look whenever the employee's work changes, until `look` says so or the time is up."""
    seen: list[T] = []

    def employee_id() -> str:
        with controller.read() as db:
            return find(db).id

    def attempt() -> bool:
        with controller.read() as db:
            result, is_final = look(db, find(db))
        seen[:] = [result]
        return is_final

    topic = work_topic(await to_thread.run_sync(employee_id))
    await controller.topics.wait_async(topic, attempt, wait_s)
    return seen[0]
