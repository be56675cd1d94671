from collections.abc import Iterator
from itertools import product

from prometheus_client import Metric
from sqlalchemy import exists, func, select

from core.link.work import Outcome
from fleet.customers.tables import CustomerState
from fleet.employees.tables import Employee, EmployeeState
from fleet.machines.tables import Duty, Machine
from fleet.metrics import gauge
from fleet.moves import copies, routes
from fleet.moves.lookup import NO_COMPUTER
from fleet.moves.replacing import MOVES_TOPIC
from fleet.moves.settings import MoveSettings
from fleet.moves.tables import Move, MoveKind, MoveState
from fleet.moves.undoing import abandon_running, undo_abandoned
from fleet.signals import RestoredFromBackup
from fleet.store.database import Transaction
from fleet.subject import Chore, Subject
from fleet.work.signals import SessionClosed


def _take_as_proof(db: Transaction, closed: SessionClosed) -> None:
    session = closed.session
    if session.outcome is Outcome.COMPLETED and session.machine_id:
        unproven = select(Move).filter_by(
            employee_id=closed.employee.id, new_id=session.machine_id, proven=False
        )
        if move := db.scalar(unproven):
            move.proven = True
            db.announce(MOVES_TOPIC)


def _details(db: Transaction, employee: Employee) -> dict[str, str | None]:
    own = select(Move).filter_by(employee_id=employee.id).order_by(Move.number.desc())
    last = db.scalar(own.limit(1))
    why = f": {last.reason}" if last and last.reason else ""
    return {"last_move": f"{last.kind} {last.state}{why}" if last else None}


def _troubles(db: Transaction) -> Iterator[str]:
    has_computer = exists().where(Machine.employee_id == Employee.id, Machine.duty == Duty.ACTIVE)
    employed = select(Employee).filter_by(state=EmployeeState.EMPLOYED, moving=False)
    for employee in db.scalars(employed.where(~has_computer)):
        if employee.customer.state is not CustomerState.DELETING:
            yield f"{employee.full_name} {NO_COMPUTER}"


def _metrics(db: Transaction) -> Iterator[Metric]:
    counts = dict.fromkeys(product(MoveKind, MoveState), 0)
    grouped = select(Move.kind, Move.state, func.count()).group_by(Move.kind, Move.state)
    counts |= {(kind, state): count for kind, state, count in db.execute(grouped)}
    rows = [(*key, count) for key, count in counts.items()]
    yield gauge("fleet_moves", "Replacements of computers.", ["kind", "state"], rows)


subject = Subject(
    routers=[routes.router, copies.router],
    settings=[MoveSettings],
    signal_handlers={SessionClosed: [_take_as_proof], RestoredFromBackup: [abandon_running]},
    chores=[Chore(copies.delete_ended_copies, 300), Chore(undo_abandoned, 60)],
    employee_details=[_details],
    troubles=[_troubles],
    metrics=[_metrics],
)
