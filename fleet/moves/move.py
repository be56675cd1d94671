"""A move: the work folder goes to a computer made from another image."""

from core.link.bootstrap import MachineKind
from fleet.controller import Controller
from fleet.employees.tables import Employee
from fleet.machines.images import image_in
from fleet.machines.lifecycle import await_link, plan_machine, retire_machine, start_server
from fleet.machines.tables import Machine
from fleet.moves.computers import check_health, shut_down, start_from_snapshot
from fleet.moves.copies import collect_folder, deliver_folder
from fleet.moves.lookup import resting_computer
from fleet.moves.replacing import begin, hand_over, settle
from fleet.moves.tables import MoveKind
from fleet.moves.undoing import undone_on_failure
from fleet.operations.engine import cancellable, operation, step
from fleet.operations.lanes import idle_lane
from fleet.operations.tables import Operation
from fleet.snapshots.quota import plan_snapshot
from fleet.snapshots.taking import take_snapshot
from fleet.store.database import Transaction
from snapshots.retention import Purpose

# The new computer and the helper stand beside the old one.
PLACES_NEEDED = 2


def accept_move(
    db: Transaction,
    actor: str,
    employee: Employee,
    version: str,
    status: str = "running",
) -> Operation:
    """`status` is that of the computer's server."""
    request = idle_lane(db, employee, actor)
    old = resting_computer(db, employee, status)
    snapshot = plan_snapshot(db, old, Purpose.MOVE)
    new = plan_machine(db, MachineKind.COMPUTER, employee.customer, employee)
    helper = plan_machine(db, MachineKind.HELPER, employee.customer, employee)
    row = begin(db, employee, MoveKind.MOVE, old)
    row.new_id, row.helper_id, row.snapshot_id = new.id, helper.id, snapshot.id
    row.to_version = version
    return move.start(db, request, row.id, old.id, new.id, helper.id, snapshot.id, version)


@operation("employee.move")
def move(move_id: str, old: str, new: str, helper: str, snapshot: str, version: str) -> None:
    with undone_on_failure(move_id):
        with cancellable():
            # First, so that a lack of capacity does not cost the old computer a restart.
            start_server(new, find_image(new, version))
            shut_down(old)
            take_snapshot(snapshot, old)
            start_from_snapshot(helper, snapshot)
            await_link(new)
            await_link(helper)
            collect_folder(move_id)
            retire_machine(helper)
            deliver_folder(move_id)
            check_health(new)
        hand_over(move_id)
    settle(move_id)
    retire_machine(old)


@step("creating the server")
def find_image(controller: Controller, machine_id: str, version: str) -> int:
    with controller.read() as db:
        customer_id = db.get_one(Machine, machine_id).customer_id
    return int(image_in(controller.cloud_of(customer_id), version)["id"])
