from collections.abc import Iterator
from datetime import timedelta

from fastapi import Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, Metric
from pydantic import BaseModel
from sqlalchemy import exists, func, select
from sqlalchemy.orm import aliased

from fleet.access.caller import Caller
from fleet.controller import Controller
from fleet.customers.tables import Customer
from fleet.employees.halts import count_by_status
from fleet.journal.chain import record
from fleet.machines.tables import Machine
from fleet.metrics import gauge, render_metrics
from fleet.operations.routes import OperationView
from fleet.operations.tables import UNFINISHED, Operation, OperationState
from fleet.routing import Observer, Operator, TheController, api_router, open_router
from fleet.store.database import Transaction
from fleet.store.facts import FROZEN, is_frozen, read_fact, write_fact

FAILURES_SHOWN_FOR = timedelta(hours=1)

router = api_router("overview")
probes = open_router()


class Status(BaseModel):
    troubles: list[str]
    frozen: bool
    customers: int
    employees: dict[str, int]
    machines: int
    machines_connected: int
    cloud_requests_left: dict[str, int]
    operations: list[OperationView]


def _troubles(db: Transaction) -> Iterator[str]:
    if by := read_fact(db, FROZEN):
        yield f"automation is frozen (by {by}); `fleet unfreeze` lets it go on"
    for subject in db.controller.subjects:
        for find in subject.troubles:
            yield from find(db)
    later = aliased(Operation)
    made_good = exists().where(
        later.number > Operation.number,
        later.kind == Operation.kind,
        later.target == Operation.target,
        later.state == OperationState.DONE,
    )
    failed = select(Operation).where(
        ~made_good,
        Operation.state == OperationState.FAILED,
        Operation.finished_at > db.now - FAILURES_SHOWN_FOR,
    )
    for each in db.scalars(failed.order_by(Operation.number.desc()).limit(10)):
        yield f"{each.kind} of {each.target} failed ({each.id}): {each.error}"


@router.get("/status")
def show_status(controller: TheController, _: Observer) -> Status:
    with controller.read() as db:
        machines = db.scalars(select(Machine.id).where(~Machine.revoked)).all()
        running = select(Operation).where(Operation.state.in_(UNFINISHED))
        return Status(
            troubles=list(_troubles(db)),
            frozen=is_frozen(db),
            customers=db.scalars(select(func.count(Customer.id))).one(),
            employees=count_by_status(db),
            machines=len(machines),
            machines_connected=sum(map(controller.hub.is_connected, machines)),
            cloud_requests_left={name: int(c.budget.left) for name, c in controller.clouds.items()},
            operations=[OperationView.model_validate(each) for each in db.scalars(running)],
        )


@router.post("/freeze", status_code=204)
def freeze(controller: TheController, caller: Operator) -> None:
    """Nothing more is healed, swept, rolled out or moved unasked. Running operations finish."""
    _set_frozen(controller, caller, "fleet.freeze", caller.person)


@router.post("/unfreeze", status_code=204)
def unfreeze(controller: TheController, caller: Operator) -> None:
    _set_frozen(controller, caller, "fleet.unfreeze", None)


def _set_frozen(controller: Controller, caller: Caller, action: str, by: str | None) -> None:
    with controller.write() as db:
        write_fact(db, FROZEN, by)
        record(db, caller.actor, action, None, "fleet")


def frozen_metric(db: Transaction) -> Iterator[Metric]:
    yield gauge("fleet_frozen", "1 while automation is halted by hand.", [], [[is_frozen(db)]])


@probes.get("/metrics")
def serve_metrics(controller: TheController, _: Observer) -> Response:
    return Response(render_metrics(controller), media_type=CONTENT_TYPE_PLAIN_0_0_4)


@probes.get("/healthz")
async def is_alive() -> Response:
    return Response("ok\n", media_type="text/plain")
