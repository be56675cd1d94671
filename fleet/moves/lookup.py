"""Finding an employee's computer, and whether it may be shut down."""

from sqlalchemy import select

from core.link.bootstrap import MachineKind
from fleet.cloud import resources
from fleet.controller import Controller
from fleet.employees.tables import Employee
from fleet.errors import Conflict
from fleet.machines.lookup import computer_of
from fleet.machines.tables import Machine
from fleet.store.database import Transaction
from fleet.work.activity import open_session

# A computer that is silent for this long has no session left to protect.
DEAD_AFTER_S = 120
NO_COMPUTER = (
    "has no computer; `fleet snapshot restore` brings back a disk, "
    "and `fleet employee quarantine` gives it a clean one"
)


def disk_holder(db: Transaction, employee_id: str) -> Machine | None:
    """Between operations, the employee's one computer: even one that a quarantine has revoked."""
    own = select(Machine).filter_by(
        employee_id=employee_id, kind=MachineKind.COMPUTER, retiring=False
    )
    return db.scalars(own).one_or_none()


def server_status(controller: Controller, computer: Machine | None) -> str:
    """Asks the cloud, so call it outside a transaction."""
    if computer is None or computer.server_id is None:
        return "gone"
    cloud = controller.cloud_of(computer.customer_id)
    server = resources.look_up(cloud, "servers", computer.server_id)
    return server["status"] if server else "gone"


def require_no_session(db: Transaction, employee: Employee, computer: Machine, status: str) -> None:
    dead = status in ("off", "gone") or db.controller.hub.silence_s(computer.id) > DEAD_AFTER_S
    if not dead and open_session(db, employee.id):
        raise Conflict(
            f"{employee.full_name} is in a work session; wait for its end, or `fleet session stop`"
        )


def resting_computer(db: Transaction, employee: Employee, status: str) -> Machine:
    """The employee's computer, if it may be shut down now. `status` is that of its server."""
    if (computer := computer_of(db, employee.id)) is None or status == "gone":
        raise Conflict(f"{employee.full_name} {NO_COMPUTER}")
    require_no_session(db, employee, computer, status)
    return computer
