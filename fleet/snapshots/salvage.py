"""The snapshot of a computer that was made after the backup from which the controller came.

Such a server is turned away and never deleted. Restoring this snapshot brings its work back.
"""

from core.link.bootstrap import MachineKind
from fleet.cloud import labels, power
from fleet.cloud.hetzner import Resource
from fleet.controller import Controller
from fleet.employees.tables import Employee
from fleet.errors import Conflict, NotFound
from fleet.machines.lifecycle import owner_labels
from fleet.machines.lookup import computer_of
from fleet.machines.tables import Machine
from fleet.operations.engine import Request, cancellable, operation, step
from fleet.operations.tables import Operation
from fleet.snapshots.quota import plan_snapshot
from fleet.snapshots.taking import discarded_on_failure, snapshot_server
from fleet.store.database import Transaction
from snapshots.retention import Purpose


def accept_salvage(
    db: Transaction, request: Request, employee: Employee, server: Resource | None, note: str
) -> Operation:
    own = owner_labels(db.controller, employee.customer_id)
    own |= {labels.EMPLOYEE: employee.name, labels.KIND: MachineKind.COMPUTER}
    if server is None or not own.items() <= server["labels"].items():
        raise NotFound(f"that server is no computer of {employee.full_name}'s; see `fleet status`")
    if db.get(Machine, server["labels"][labels.MACHINE]):
        raise Conflict(f"the controller knows {server['name']}; leave out --server")
    # Its image may have been deleted, or be a snapshot, which has no such labels.
    image_labels = server["image"]["labels"] if server["image"] else {}
    recorded = computer_of(db, employee.id)
    stranger = Machine(
        employee_id=employee.id,
        server_type=server["server_type"]["name"],
        image_version=image_labels.get(labels.IMAGE),
        image_sites=labels.site_lists(image_labels) or (recorded.image_sites if recorded else {}),
    )
    snapshot = plan_snapshot(db, stranger, Purpose.MANUAL, note or f"of {server['name']}")
    return salvage.start(db, request, snapshot.id, employee.customer_id, server["id"])


@operation("snapshot.salvage")
def salvage(snapshot_id: str, customer_id: str, server_id: int) -> None:
    with discarded_on_failure(snapshot_id), cancellable():
        snapshot_stranger(snapshot_id, customer_id, server_id)


@step("shutting the server down, and taking the snapshot")
def snapshot_stranger(
    controller: Controller, snapshot_id: str, customer_id: str, server_id: int
) -> None:
    power.shut_down(controller.cloud_of(customer_id), server_id, power.SHUTDOWN_GRACE_S)
    snapshot_server(controller, snapshot_id, server_id)
