from collections.abc import Iterator

from sqlalchemy import select

from fleet.employees.tables import Employee, EmployeeState
from fleet.machines.tables import Machine
from fleet.offboarding import routes
from fleet.offboarding.expiry import follow_up
from fleet.offboarding.handover import continue_from, release_after_failed_hire
from fleet.operations.engine import unfinished_in
from fleet.signals import EmployeeKeysRevoked, TermsSet
from fleet.store.database import Transaction
from fleet.subject import Chore, Subject


def _troubles(db: Transaction) -> Iterator[str]:
    with_computer = select(Employee).where(
        Employee.state == EmployeeState.OFFBOARDED,
        Employee.id.in_(select(Machine.employee_id).where(~Machine.retiring)),
    )
    for employee in db.scalars(with_computer):
        if not unfinished_in(db, employee.id):
            yield f"{employee.full_name} is offboarded, but its computer still awaits a snapshot"


subject = Subject(
    routers=[routes.router],
    signal_handlers={TermsSet: [continue_from], EmployeeKeysRevoked: [release_after_failed_hire]},
    chores=[Chore(follow_up, 900, automation=True)],
    troubles=[_troubles],
)
