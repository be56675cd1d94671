from datetime import datetime
from typing import Annotated

from fastapi import Query
from sqlalchemy import select

from fleet.access.caller import Caller
from fleet.errors import Conflict, NotFound
from fleet.journal.chain import record
from fleet.operations.tables import UNFINISHED, Operation, OperationState
from fleet.routing import Anyone, Operator, TheController, View, api_router
from fleet.store.database import Transaction

router = api_router("operations")


class OperationView(View):
    id: str
    kind: str
    target: str
    state: OperationState
    progress: str
    error: str | None
    actor: str
    created_at: datetime
    finished_at: datetime | None


def _find(db: Transaction, caller: Caller, operation_id: str) -> Operation:
    found = db.scalar(select(Operation).where(Operation.id == operation_id.strip().lower()))
    # A failed addition has lost its customer, and only operators add customers.
    if found is None or not caller.sees(found.customer_id):
        raise NotFound(f"there is no operation {operation_id}; see `fleet operation list`")
    return found


@router.get("/operations")
def list_operations(
    controller: TheController,
    caller: Anyone,
    unfinished: bool = False,
    limit: Annotated[int, Query(ge=1, le=10_000)] = 50,
) -> list[OperationView]:
    query = select(Operation).where(caller.own(Operation.customer_id))
    if unfinished:
        query = query.where(Operation.state.in_(UNFINISHED))
    with controller.read() as db:
        rows = db.scalars(query.order_by(Operation.number.desc()).limit(limit))
        return [OperationView.model_validate(row) for row in rows]


@router.get("/operations/{operation_id}")
async def show_operation(
    controller: TheController,
    caller: Anyone,
    operation_id: str,
    seen: Annotated[str | None, Query(description="Wait up to 20 s for other progress.")] = None,
) -> OperationView:
    def look() -> OperationView:
        with controller.read() as db:
            return OperationView.model_validate(_find(db, caller, operation_id))

    latest: list[OperationView] = []

    def has_news() -> bool:
        latest[:] = [look()]
        return latest[0].progress != seen or latest[0].state not in UNFINISHED

    await controller.topics.wait_async(operation_id, has_news, 20)
    return latest[0]


@router.post("/operations/{operation_id}/cancel")
def cancel_operation(
    controller: TheController, caller: Operator, operation_id: str
) -> OperationView:
    """The operation undoes its work, unless it is already past the point of no return."""
    with controller.write() as db:
        operation = _find(db, caller, operation_id)
        if operation.state not in UNFINISHED:
            raise Conflict(f"operation {operation.id} has already ended: {operation.state}")
        operation.cancel_requested = True
        record(db, caller.actor, "operation.cancel", operation.customer_id, operation.target)
        return OperationView.model_validate(operation)
