from sqlalchemy import or_, select

from fleet.access.caller import Caller
from fleet.customers.lookup import find_customer
from fleet.employees.tables import Employee, EmployeeState
from fleet.errors import Conflict, NotFound
from fleet.names import folded
from fleet.store.database import Transaction


def find_employee(db: Transaction, caller: Caller, reference: str) -> Employee:
    """By id, name or `customer/name` (`customer:name` in a URL), among those the caller may see."""
    customer, _, name = folded(reference).replace(":", "/").rpartition("/")
    query = select(Employee).where(
        or_(Employee.name == name, Employee.id == name), caller.own(Employee.customer_id)
    )
    if customer:
        query = query.where(Employee.customer_id == find_customer(db, caller, customer).id)
    found = db.scalars(query.limit(4)).all()
    if not found:
        shown = reference.replace(":", "/")[:60]
        raise NotFound(f"there is no employee {shown!r}; see `fleet employee list`")
    if len(found) > 1:
        choices = " or ".join(sorted(each.full_name for each in found))
        raise Conflict(f"several employees are called {name}; say {choices}")
    return found[0]


def find_employed(db: Transaction, caller: Caller, reference: str) -> Employee:
    """The same, where the act makes no sense for one who has been offboarded."""
    employee = find_employee(db, caller, reference)
    if employee.state is EmployeeState.OFFBOARDED:
        raise Conflict(f"{employee.full_name} is offboarded; `fleet employee restore` undoes that")
    return employee
