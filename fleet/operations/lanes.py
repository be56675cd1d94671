"""For operations that plan what they will do when they are accepted, and so cannot queue."""

from fleet.employees.tables import Employee
from fleet.errors import Conflict
from fleet.operations.engine import Request, unfinished_in
from fleet.store.database import Transaction


def employee_lane(employee: Employee, actor: str) -> Request:
    return Request(employee.customer, employee.id, employee.full_name, actor)


def idle_lane(db: Transaction, employee: Employee, actor: str) -> Request:
    if busy := unfinished_in(db, employee.id):
        raise Conflict(
            f"{employee.full_name} is busy with {busy.kind}; "
            f"try again after `fleet operation wait {busy.id}`"
        )
    return employee_lane(employee, actor)
