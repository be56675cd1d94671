from typing import Annotated

from fastapi import Depends
from sqlalchemy import ColumnElement

from fleet.customers.lookup import find_customer
from fleet.employees.lookup import find_employee
from fleet.employees.tables import Employee
from fleet.routing import Anyone, TheController


def _whose(
    controller: TheController,
    caller: Anyone,
    customer: str | None = None,
    employee: str | None = None,
) -> ColumnElement[bool]:
    condition = caller.own(Employee.customer_id)
    with controller.read() as db:
        if customer:
            condition &= Employee.customer_id == find_customer(db, caller, customer).id
        if employee:
            condition &= Employee.id == find_employee(db, caller, employee).id
    return condition


# The employees that the caller may see and has asked about.
Whose = Annotated[ColumnElement[bool], Depends(_whose)]
