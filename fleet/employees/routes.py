from sqlalchemy import select

from fleet.access.caller import Caller
from fleet.controller import Controller
from fleet.customers.lookup import find_customer
from fleet.employees.halts import changing
from fleet.employees.hire import accept_hire
from fleet.employees.lookup import find_employed, find_employee
from fleet.employees.tables import Employee
from fleet.employees.terms import Hire, Terms
from fleet.employees.views import EmployeeDetail, EmployeeView, employee_detail, employee_view
from fleet.errors import Forbidden
from fleet.gateways.enforcement import require_enforcement
from fleet.journal.chain import record
from fleet.machines.lookup import computer_of, push_to_computers, push_to_gateways
from fleet.machines.tables import Duty, Machine
from fleet.operations.routes import OperationView
from fleet.routing import Anyone, Operator, TheController, api_router
from fleet.signals import TermsSet
from fleet.store.database import Transaction

OWN_TERMS = {"role", "tier", "manager", "cap_usd", "tool_groups"}
COMPUTER_TIMEOUT_S = 5

router = api_router("employees")


@router.post("/employees", status_code=202)
def hire_employee(controller: TheController, caller: Anyone, terms: Hire) -> OperationView:
    with controller.write() as db:
        return OperationView.model_validate(accept_hire(db, caller, terms))


@router.get("/employees")
def list_employees(
    controller: TheController, caller: Anyone, customer: str | None = None
) -> list[EmployeeView]:
    acts_as_it = (Machine.employee_id == Employee.id) & (Machine.duty == Duty.ACTIVE)
    query = (
        select(Employee, Machine.id)
        .outerjoin(Machine, acts_as_it)
        .where(caller.own(Employee.customer_id))
    )
    with controller.read() as db:
        if customer is not None:
            query = query.where(Employee.customer_id == find_customer(db, caller, customer).id)
        views = [employee_view(db, each, computer_id) for each, computer_id in db.execute(query)]
    return sorted(views, key=lambda view: (view.customer, view.name))


@router.get("/employees/{employee}")
def show_employee(controller: TheController, caller: Anyone, employee: str) -> EmployeeDetail:
    with controller.read() as db:
        return employee_detail(db, find_employee(db, caller, employee))


@router.patch("/employees/{employee}")
def set_terms(
    controller: TheController, caller: Anyone, employee: str, terms: Terms
) -> EmployeeDetail:
    """A new tier's server type applies from the employee's next move."""
    with controller.write() as db:
        found = find_employed(db, caller, employee)
        change_terms(db, caller, found, terms)
        return employee_detail(db, found)


def change_terms(db: Transaction, caller: Caller, employee: Employee, terms: Terms) -> None:
    changes = terms.model_dump(exclude_none=True)
    for name in OWN_TERMS & changes.keys():
        setattr(employee, name, changes[name])
    db.controller.settings.role(employee.role)
    db.controller.settings.tier(employee.tier)
    db.signal(TermsSet(employee, terms, hiring=False, actor=caller.actor))
    record(db, caller.actor, "employee.set", employee.customer_id, employee.full_name, **changes)
    push_to_computers(db, employee.id)
    push_to_gateways(db, employee.customer_id)


@router.post("/employees/{employee}/pause")
def pause_employee(controller: TheController, caller: Anyone, employee: str) -> EmployeeDetail:
    return _halt(controller, caller, employee, "pause", paused=True)


@router.post("/employees/{employee}/suspend")
def suspend_employee(controller: TheController, caller: Operator, employee: str) -> EmployeeDetail:
    return _halt(controller, caller, employee, "suspend", suspended=True)


@router.post("/employees/{employee}/resume")
def resume_employee(controller: TheController, caller: Anyone, employee: str) -> EmployeeDetail:
    """Lifts a suspension (operators only) or, if there is none, a pause."""
    with controller.read() as db:
        found = find_employed(db, caller, employee)
    if not found.suspended:
        return _halt(controller, caller, employee, "resume", paused=False)
    if not caller.is_operator:
        raise Forbidden(f"an operator suspended {found.full_name}; only an operator can resume it")
    return _halt(controller, caller, employee, "resume", suspended=False)


def _halt(
    controller: Controller, caller: Caller, reference: str, verb: str, **flags: bool
) -> EmployeeDetail:
    with controller.write() as db:
        employee = find_employed(db, caller, reference)
        with changing(db, employee):
            for name, value in flags.items():
                setattr(employee, name, value)
        record(db, caller.actor, f"employee.{verb}", employee.customer_id, employee.full_name)
        computer = computer_of(db, employee.id)
    require_enforcement(controller, employee.customer_id)
    if computer and controller.hub.is_connected(computer.id):
        controller.hub.converge(computer.id, COMPUTER_TIMEOUT_S)
    with controller.read() as db:
        return employee_detail(db, find_employee(db, caller, employee.id))
