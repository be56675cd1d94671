from datetime import datetime

from pydantic import BaseModel
from sqlalchemy import func, select

from fleet.access.caller import Caller
from fleet.controller import Controller
from fleet.customers.add import accept_customer, require_second_location
from fleet.customers.delete import accept_deletion
from fleet.customers.lookup import find_customer
from fleet.customers.tables import Customer, CustomerState
from fleet.employees.halts import changing, employees_of
from fleet.employees.tables import Employee, EmployeeState
from fleet.gateways.enforcement import require_enforcement
from fleet.journal.chain import record
from fleet.names import Name, TimeZone
from fleet.operations.routes import OperationView
from fleet.routing import Anyone, Operator, TheController, api_router
from fleet.settings import Strict
from fleet.store.database import Transaction

router = api_router("customers")


class NewCustomer(Strict):
    name: Name
    standby: bool = False
    time_zone: TimeZone = "UTC"
    project: Name | None = None


class CustomerChange(Strict):
    standby: bool | None = None
    time_zone: TimeZone | None = None


class CustomerView(BaseModel):
    id: str
    name: str
    state: CustomerState
    locked: bool
    standby: bool
    time_zone: str
    public_address: str | None
    network: str
    project: str
    employees: int
    created_at: datetime


def _views(db: Transaction, caller: Caller, customer_id: str | None = None) -> list[CustomerView]:
    staff = select(func.count()).where(
        Employee.customer_id == Customer.id, Employee.state != EmployeeState.OFFBOARDED
    )
    query = select(Customer, staff.scalar_subquery()).where(caller.own(Customer.id))
    if customer_id:
        query = query.where(Customer.id == customer_id)
    return [
        CustomerView(
            id=customer.id,
            name=customer.name,
            state=customer.state,
            locked=customer.locked,
            standby=customer.wants_standby,
            time_zone=customer.time_zone,
            public_address=customer.public_address,
            network=str(customer.network),
            project=customer.project,
            employees=employees,
            created_at=customer.created_at,
        )
        for customer, employees in db.execute(query.order_by(Customer.name))
    ]


@router.post("/customers", status_code=202)
def add_customer(controller: TheController, caller: Operator, new: NewCustomer) -> OperationView:
    with controller.write() as db:
        started = accept_customer(
            db, caller.actor, new.name, new.standby, new.time_zone, new.project
        )
        return OperationView.model_validate(started)


@router.get("/customers")
def list_customers(controller: TheController, caller: Anyone) -> list[CustomerView]:
    with controller.read() as db:
        return _views(db, caller)


@router.get("/customers/{customer}")
def show_customer(controller: TheController, caller: Anyone, customer: str) -> CustomerView:
    with controller.read() as db:
        return _views(db, caller, find_customer(db, caller, customer).id)[0]


@router.patch("/customers/{customer}")
def change_customer(
    controller: TheController, caller: Operator, customer: str, change: CustomerChange
) -> CustomerView:
    """A standby is made, or retired, in the background."""
    with controller.write() as db:
        found = find_customer(db, caller, customer)
        if change.standby:
            require_second_location(db)
        found.time_zone = change.time_zone or found.time_zone
        found.wants_standby = found.wants_standby if change.standby is None else change.standby
        changes = change.model_dump(exclude_none=True)
        record(db, caller.actor, "customer.set", found.id, found.name, **changes)
        return _views(db, caller, found.id)[0]


@router.delete("/customers/{customer}", status_code=202)
def delete_customer(controller: TheController, caller: Operator, customer: str) -> OperationView:
    with controller.write() as db:
        found = find_customer(db, caller, customer)
        return OperationView.model_validate(accept_deletion(db, caller.actor, found))


@router.post("/customers/{customer}/lock")
def lock_customer(controller: TheController, caller: Operator, customer: str) -> CustomerView:
    return _set_lock(controller, caller, customer, locked=True)


@router.post("/customers/{customer}/unlock")
def unlock_customer(controller: TheController, caller: Operator, customer: str) -> CustomerView:
    return _set_lock(controller, caller, customer, locked=False)


def _set_lock(controller: Controller, caller: Caller, reference: str, locked: bool) -> CustomerView:
    with controller.write() as db:
        customer = find_customer(db, caller, reference)
        with changing(db, *employees_of(db, customer.id)):
            customer.locked = locked
        action = "customer.lock" if locked else "customer.unlock"
        record(db, caller.actor, action, customer.id, customer.name)
        view = _views(db, caller, customer.id)[0]
    require_enforcement(controller, customer.id)
    return view
