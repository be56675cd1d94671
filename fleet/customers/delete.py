"""Deleting a customer. It cannot be undone, so a failure leaves it to be run again."""

from sqlalchemy import delete, select, update

from fleet.cloud.resources import delete_labelled
from fleet.controller import Controller
from fleet.customers.tables import Customer, CustomerState
from fleet.employees.halts import changing, employees_of
from fleet.employees.tables import Employee
from fleet.journal.chain import record
from fleet.machines.lifecycle import owner_labels, revoke
from fleet.machines.tables import Machine
from fleet.operations.engine import (
    OPERATIONS_TOPIC,
    Request,
    operation,
    operation_id,
    step,
)
from fleet.operations.tables import UNFINISHED, Operation
from fleet.signals import EmployeeKeysRevoked
from fleet.store.database import Transaction


def accept_deletion(db: Transaction, actor: str, customer: Customer) -> Operation:
    unfinished = (Operation.customer_id == customer.id, Operation.state.in_(UNFINISHED))
    if running := db.scalar(select(Operation).where(*unfinished, Operation.kind == erase.name)):
        return running
    db.execute(update(Operation).where(*unfinished).values(cancel_requested=True))
    employees = employees_of(db, customer.id)
    with changing(db, *employees):
        customer.state = CustomerState.DELETING
    for employee in employees:
        db.signal(EmployeeKeysRevoked(employee))
    # Started in the fleet's name, by id: the fleet's journal outlives the customer.
    started = erase.start(db, Request(None, customer.id, customer.id, actor), customer.id)
    started.customer_id, started.target = customer.id, customer.name
    record(db, actor, erase.name, customer.id, customer.name)
    return started


@operation("customer.delete")
def erase(customer_id: str) -> None:
    await_other_operations(customer_id)
    clear_cloud(customer_id)
    clear_providers(customer_id)
    forget_customer(customer_id, scrub=True)


@step("waiting for the customer's other operations to end")
def await_other_operations(controller: Controller, customer_id: str) -> None:
    others = select(Operation.id).where(
        Operation.customer_id == customer_id,
        Operation.state.in_(UNFINISHED),
        Operation.id != operation_id(),
    )

    def alone() -> bool:
        with controller.read() as db:
            return db.scalar(others) is None

    while not controller.topics.wait(OPERATIONS_TOPIC, alone, 60):
        pass  # each of them has a deadline of its own


@step("deleting the servers, snapshots, address and network")
def clear_cloud(controller: Controller, customer_id: str) -> None:
    with controller.write() as db:
        for machine in db.scalars(select(Machine).filter_by(customer_id=customer_id)).all():
            revoke(db, machine)
    delete_labelled(controller.cloud_of(customer_id), owner_labels(controller, customer_id))


@step("deleting what providers hold")
def clear_providers(controller: Controller, customer_id: str) -> None:
    for subject in controller.subjects:
        for clean_up in subject.customer_cleanups:
            clean_up(controller, customer_id)


@step("deleting the records")
def forget_customer(controller: Controller, customer_id: str, scrub: bool) -> None:
    if scrub:
        # One at a time: years of records in one transaction would hold up every other customer.
        with controller.read() as db:
            employees = employees_of(db, customer_id)
        for employee in employees:
            with controller.write() as db:
                db.execute(delete(Employee).where(Employee.id == employee.id))
    with controller.write() as db:
        if scrub:
            ended = (Operation.customer_id == customer_id, Operation.state.not_in(UNFINISHED))
            db.execute(delete(Operation).where(*ended))
            own = update(Operation).where(Operation.id == operation_id())
            db.execute(own.values(target=customer_id))
        # A deletion that cancelled the addition still needs the row, and removes it itself.
        state = CustomerState.DELETING if scrub else CustomerState.ADDING
        db.execute(delete(Customer).where(Customer.id == customer_id, Customer.state == state))
