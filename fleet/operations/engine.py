"""Long operations, as DBOS workflows.

An operation is a row, written in the transaction that accepts the request, and a function that
calls steps. After a crash the function runs again and finished steps return what they returned
before. So it does nothing itself but call steps and branch on their results, and any step may run
twice. Arguments and results are stored: pass ids, never secrets.
"""

import functools
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

from dbos import DBOS
from sqlalchemy import select, update
from sqlalchemy.exc import OperationalError
from tenacity import before_sleep_log, retry, retry_if_exception_type, wait_exponential_jitter

from core.errors import Refusal
from fleet.controller import Controller
from fleet.customers.tables import Customer, CustomerState
from fleet.errors import Conflict
from fleet.journal.chain import CONTROLLER, record
from fleet.operations.tables import UNFINISHED, Operation, OperationState
from fleet.store.base import new_id
from fleet.store.database import Transaction

OPERATIONS_TOPIC = "operations"

P = ParamSpec("P")
T = TypeVar("T")

log = logging.getLogger(__name__)
workflows: dict[str, Callable[[dict[str, Any]], None]] = {}
_may_cancel: ContextVar[bool] = ContextVar("may_cancel", default=False)
# Without its database an operation could neither be undone nor marked as failed, so it waits.
_outlasting_the_database = retry(
    retry=retry_if_exception_type(OperationalError),
    wait=wait_exponential_jitter(multiplier=0.2, max=30, jitter=0.2),
    before_sleep=before_sleep_log(log, logging.WARNING),
)


class Host:
    """DBOS is one to a process, and so is the controller whose operations it runs."""

    controller: Controller


class Cancelled(Refusal):
    pass


@dataclass(frozen=True)
class Request:
    """Whose operation it is. `lane` is usually the employee's id, or the customer's."""

    customer: Customer | None
    lane: str
    target: str
    actor: str


@dataclass(frozen=True)
class Kind(Generic[P]):
    name: str

    def start(
        self, db: Transaction, request: Request, *arguments: P.args, **named: P.kwargs
    ) -> Operation:
        """Queue the operation; it begins when this transaction commits. Arguments must be JSON."""
        if request.customer and request.customer.state is CustomerState.DELETING:
            raise Conflict(f"customer {request.customer.name} is being deleted")
        operation = Operation(
            id=new_id("op"),
            kind=self.name,
            lane=request.lane,
            customer_id=request.customer and request.customer.id,
            target=request.target,
            actor=request.actor,
            arguments={"positional": list(arguments), "named": named},
            state=OperationState.QUEUED,
            created_at=db.now,
        )
        db.flush()
        db.add(operation)
        record(db, request.actor, self.name, operation.customer_id, request.target, id=operation.id)
        db.announce(OPERATIONS_TOPIC)
        return operation


def operation(name: str) -> Callable[[Callable[P, None]], Kind[P]]:
    """`name` is `noun.verb`. An exception that leaves the function fails the operation."""

    def register(function: Callable[..., None]) -> Kind[P]:
        @DBOS.workflow(name=name, max_recovery_attempts=None)
        def run(arguments: dict[str, Any]) -> None:
            try:
                function(*arguments["positional"], **arguments["named"])
            except Cancelled as cancelled:
                _finish(OperationState.CANCELLED, str(cancelled))
            except Refusal as refusal:
                _finish(OperationState.FAILED, str(refusal))
            except Exception as error:
                log.exception("operation %s failed", operation_id())
                reason = f"an unexpected {type(error).__name__}; the controller's log has more"
                _finish(OperationState.FAILED, reason)
            else:
                _finish(OperationState.DONE, None)

        workflows[name] = run
        return Kind(name)

    return register


def step(progress: str) -> Callable[[Callable[Concatenate[Controller, P], T]], Callable[P, T]]:
    """The function takes the controller first; operations call it without."""

    def register(function: Callable[Concatenate[Controller, P], T]) -> Callable[P, T]:
        @DBOS.step(name=function.__name__)
        @_outlasting_the_database
        @functools.wraps(function)
        def run(*arguments: P.args, **named: P.kwargs) -> T:
            check_in()
            show_progress(progress)
            return function(Host.controller, *arguments, **named)

        return run

    return register


@contextmanager
def cancellable() -> Iterator[None]:
    """Steps inside raise `Cancelled` once that is asked for. Undo outside the block."""
    token = _may_cancel.set(True)
    try:
        yield
    finally:
        _may_cancel.reset(token)


def operation_id() -> str:
    assert DBOS.workflow_id, "BUG: not inside an operation"
    return DBOS.workflow_id


def check_in() -> None:
    """A step that waits calls this now and then, so that it can be cancelled."""
    if _may_cancel.get():
        with Host.controller.read() as db:
            if db.scalar(select(Operation.cancel_requested).where(Operation.id == operation_id())):
                raise Cancelled("it was cancelled, and what it had done is undone")


def show_progress(text: str) -> None:
    with Host.controller.write() as db:
        db.execute(update(Operation).where(Operation.id == operation_id()).values(progress=text))
        db.announce(operation_id())


def unfinished_in(db: Transaction, lane: str) -> Operation | None:
    in_lane = select(Operation).where(Operation.lane == lane, Operation.state.in_(UNFINISHED))
    return db.scalars(in_lane.order_by(Operation.number)).first()


@DBOS.step()
@_outlasting_the_database
def _finish(state: OperationState, error: str | None) -> None:
    with Host.controller.write() as db:
        row = db.scalars(select(Operation).where(Operation.id == operation_id())).one()
        if row.state in UNFINISHED:
            row.state, row.error, row.progress, row.finished_at = state, error, state, db.now
            outcome = {"id": row.id, "kind": row.kind, **({"error": error} if error else {})}
            record(db, CONTROLLER, f"operation.{state}", row.customer_id, row.target, **outcome)
        db.announce(row.id)
        db.announce(OPERATIONS_TOPIC)
