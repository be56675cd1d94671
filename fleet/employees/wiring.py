from collections.abc import Iterator

from prometheus_client import Metric

from core.link.machine import Assignment
from fleet.employees import routes
from fleet.employees.halts import count_by_status
from fleet.employees.tables import Employee, Halt
from fleet.machines.tables import Duty, Machine
from fleet.metrics import gauge
from fleet.store.database import Transaction
from fleet.subject import Subject


def _assignment(db: Transaction, machine: Machine) -> Assignment | None:
    if machine.employee_id is None:
        return None
    employee = db.get_one(Employee, machine.employee_id)
    return Assignment(
        employee_id=employee.id,
        name=employee.name,
        customer=employee.customer.name,
        role=employee.role,
        active=employee.active and machine.duty is Duty.ACTIVE,
    )


def _metrics(db: Transaction) -> Iterator[Metric]:
    counts = dict.fromkeys(["active", *Halt], 0) | count_by_status(db)
    yield gauge("fleet_employees", "Employees.", ["status"], counts.items())


subject = Subject(routers=[routes.router], sections=[_assignment], metrics=[_metrics])
