"""Hiring: a computer is made, or the employee is forgotten again."""

from sqlalchemy import delete, select

from core.link.bootstrap import MachineKind
from fleet.access.caller import Caller
from fleet.controller import Controller
from fleet.customers.lookup import find_customer
from fleet.customers.tables import CustomerState
from fleet.employees.halts import changing
from fleet.employees.tables import Employee, EmployeeState
from fleet.employees.terms import Hire
from fleet.errors import Conflict
from fleet.gateways.enforcement import await_enforcement
from fleet.machines.lifecycle import await_link, plan_machine, retire_machine, start_server
from fleet.machines.tables import Duty, Machine
from fleet.operations.engine import Request, cancellable, operation, step, unfinished_in
from fleet.operations.tables import Operation
from fleet.signals import EmployeeKeysRevoked, TermsSet
from fleet.store.base import new_id
from fleet.store.database import Transaction


def accept_hire(db: Transaction, caller: Caller, terms: Hire) -> Operation:
    settings = db.controller.settings
    customer = find_customer(db, caller, terms.customer)
    if customer.state is not CustomerState.READY:
        raise Conflict(f"customer {customer.name} is not ready ({customer.state}); wait for it")
    if taken := db.scalar(select(Employee).filter_by(customer_id=customer.id, name=terms.name)):
        if taken.state is EmployeeState.HIRING and not unfinished_in(db, taken.id):
            machine_id = db.scalars(select(Machine.id).filter_by(employee_id=taken.id)).one()
            request = Request(customer, taken.id, taken.full_name, caller.actor)
            return finish_hire.start(db, request, taken.id, machine_id)
        reserved = taken.state is EmployeeState.OFFBOARDED
        why = "is reserved, so that it can be restored" if reserved else "already exists"
        raise Conflict(f"employee {taken.full_name} {why}; choose another name")
    role_name, tier_name = terms.role or settings.default_role, terms.tier or settings.default_tier
    role, tier = settings.role(role_name), settings.tier(tier_name)
    employee = Employee(
        id=new_id("emp"),
        customer=customer,
        name=terms.name,
        role=role_name,
        tier=tier_name,
        manager=terms.manager or caller.person,
        cap_usd=tier.cap_usd if terms.cap_usd is None else terms.cap_usd,
        tool_groups=role.tool_groups if terms.tool_groups is None else terms.tool_groups,
        state=EmployeeState.HIRING,
        hired_at=db.now,
    )
    db.add(employee)
    db.signal(TermsSet(employee, terms, hiring=True, actor=caller.actor))
    machine = plan_machine(db, MachineKind.COMPUTER, customer, employee)
    request = Request(customer, employee.id, employee.full_name, caller.actor)
    return hire.start(db, request, employee.id, machine.id)


@operation("employee.hire")
def hire(employee_id: str, machine_id: str) -> None:
    try:
        with cancellable():
            start_server(machine_id)
            await_link(machine_id)
    except Exception:
        retire_machine(machine_id)
        forget_employee(employee_id)
        raise
    employ(employee_id, machine_id)


@operation("employee.finish-hire")
def finish_hire(employee_id: str, machine_id: str) -> None:
    """For a hire that a restored backup caught halfway. The computer may hold work: no undoing."""
    start_server(machine_id)
    await_link(machine_id)
    employ(employee_id, machine_id)


@step("handing the computer to the employee")
def employ(controller: Controller, employee_id: str, machine_id: str) -> None:
    with controller.write() as db:
        employee = db.get_one(Employee, employee_id)
        with changing(db, employee):
            db.get_one(Machine, machine_id).duty = Duty.ACTIVE
            employee.state = EmployeeState.EMPLOYED
    await_enforcement(controller, employee.customer_id)
    controller.hub.converge(machine_id, 30)


@step("undoing the hire")
def forget_employee(controller: Controller, employee_id: str) -> None:
    with controller.write() as db:
        if employee := db.get(Employee, employee_id):
            db.signal(EmployeeKeysRevoked(employee))
            db.execute(delete(Employee).where(Employee.id == employee_id))
