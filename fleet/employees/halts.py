"""Stopping an employee and letting it go on, whatever the reason."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from sqlalchemy import func, select

from fleet.customers.tables import Customer
from fleet.employees.tables import Employee
from fleet.machines.lookup import push_to_computers, push_to_gateways
from fleet.signals import EmployeeHalted, EmployeeResumed
from fleet.store.database import Transaction


def employees_of(db: Transaction, customer_id: str) -> Sequence[Employee]:
    return db.scalars(select(Employee).where(Employee.customer_id == customer_id)).all()


def count_by_status(db: Transaction) -> Counter[str]:
    """Employees with the same flags have the same status, so one of each is loaded."""
    own = (Employee.state, Employee.paused, Employee.suspended, Employee.moving)
    alike = select(func.min(Employee.id), func.count()).join(Customer)
    counts = Counter[str]()
    for one_id, count in db.execute(alike.group_by(*own, Customer.state, Customer.locked)).all():
        counts[db.get_one(Employee, one_id).status] += count
    return counts


@contextmanager
def changing(db: Transaction, *employees: Employee) -> Iterator[None]:
    """Tell the other subjects and the machines what the block did to these employees' halts."""
    before = [employee.halts for employee in employees]
    yield
    for employee, earlier in zip(employees, before, strict=True):
        for reason in employee.halts:
            if reason not in earlier:
                db.signal(EmployeeHalted(employee, reason))
        if earlier and employee.active:
            db.signal(EmployeeResumed(employee))
        push_to_computers(db, employee.id)
    for customer_id in {employee.customer_id for employee in employees}:
        push_to_gateways(db, customer_id)
