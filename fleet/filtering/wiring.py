from core.link.filtering import FilterRefused
from fleet.employees.tables import Employee
from fleet.filtering import routes
from fleet.filtering.guard import record_refusal
from fleet.machines.tables import Machine
from fleet.store.database import Transaction
from fleet.subject import Subject


def _refused_on_computer(db: Transaction, machine: Machine, report: FilterRefused) -> None:
    if machine.employee_id is not None:
        record_refusal(db, db.get_one(Employee, machine.employee_id), report.act, report.hits)


subject = Subject(routers=[routes.router], reports={FilterRefused: _refused_on_computer})
