"""How employees and their machines appear in the API."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel, ConfigDict

from fleet.employees.tables import Employee
from fleet.machines.lookup import computer_of
from fleet.machines.views import MachineView, machine_view
from fleet.store.database import Transaction


class EmployeeView(BaseModel):
    id: str
    name: str
    customer: str
    status: str
    role: str
    tier: str
    manager: str
    cap_usd: float
    tool_groups: list[str]
    connected: bool
    hired_at: datetime


class EmployeeDetail(EmployeeView):
    """With further fields on its work, spending and software."""

    model_config = ConfigDict(extra="allow")

    computer: MachineView | None


def employee_view(db: Transaction, employee: Employee, computer_id: str | None) -> EmployeeView:
    return EmployeeView(
        id=employee.id,
        name=employee.name,
        customer=employee.customer.name,
        status=employee.status,
        role=employee.role,
        tier=employee.tier,
        manager=employee.manager,
        cap_usd=employee.cap_usd,
        tool_groups=employee.tool_groups,
        connected=computer_id is not None and db.controller.hub.is_connected(computer_id),
        hired_at=employee.hired_at,
    )


def employee_detail(db: Transaction, employee: Employee) -> EmployeeDetail:
    computer = computer_of(db, employee.id)
    fields: dict[str, Any] = dict(employee_view(db, employee, computer.id if computer else None))
    for subject in db.controller.subjects:
        for describe in subject.employee_details:
            fields |= describe(db, employee)
    return EmployeeDetail(**fields, computer=machine_view(db, computer) if computer else None)
