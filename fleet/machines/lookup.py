"""Finding machines, and sending them their state again after a change."""

from collections.abc import Sequence

from sqlalchemy import select

from core.link.bootstrap import MachineKind
from fleet.employees.tables import Employee
from fleet.errors import Forbidden
from fleet.machines.tables import Duty, Machine
from fleet.store.database import Transaction


def computer_of(db: Transaction, employee_id: str) -> Machine | None:
    return db.scalar(
        select(Machine).where(Machine.employee_id == employee_id, Machine.duty == Duty.ACTIVE)
    )


def gateways_of(db: Transaction, customer_id: str) -> Sequence[Machine]:
    return db.scalars(
        select(Machine)
        .where(Machine.customer_id == customer_id, Machine.kind == MachineKind.GATEWAY)
        .order_by(Machine.created_at)
    ).all()


def gateway_of(db: Transaction, customer_id: str, duty: Duty = Duty.ACTIVE) -> Machine | None:
    return next((each for each in gateways_of(db, customer_id) if each.duty is duty), None)


def acting_employee(db: Transaction, machine: Machine) -> Employee | None:
    """The employee as whom this machine acts now: none for a helper, or a spare computer."""
    fresh = db.get(Machine, machine.id)
    if fresh is None or fresh.revoked or fresh.duty is not Duty.ACTIVE or not fresh.employee_id:
        return None
    return db.get(Employee, fresh.employee_id)


def require_acting_employee(db: Transaction, machine: Machine) -> Employee:
    if (employee := acting_employee(db, machine)) is None:
        raise Forbidden("this machine is not an employee's computer")
    return employee


def push_state(db: Transaction, machine_id: str) -> None:
    db.after_commit(lambda: db.controller.hub.refresh(machine_id))


def push_to_computers(db: Transaction, employee_id: str) -> None:
    for machine_id in db.scalars(select(Machine.id).where(Machine.employee_id == employee_id)):
        push_state(db, machine_id)


def push_to_gateways(db: Transaction, customer_id: str) -> None:
    for gateway in gateways_of(db, customer_id):
        push_state(db, gateway.id)
