from datetime import datetime

from pydantic import Field
from sqlalchemy import select

from fleet.cloud import resources
from fleet.employees.lookup import find_employed, find_employee
from fleet.employees.tables import Employee
from fleet.errors import Conflict
from fleet.machines.lookup import computer_of
from fleet.names import Line
from fleet.operations.lanes import idle_lane
from fleet.operations.routes import OperationView
from fleet.routing import Anyone, Operator, TheController, View, api_router
from fleet.settings import Strict
from fleet.snapshots.expiry import has_no_working_computer
from fleet.snapshots.lookup import find_snapshot
from fleet.snapshots.quota import count_others, plan_snapshot
from fleet.snapshots.salvage import accept_salvage
from fleet.snapshots.tables import Snapshot, SnapshotState
from fleet.snapshots.taking import create_snapshot, delete_snapshot
from snapshots.retention import Purpose, expiry

router = api_router("snapshots")


class SnapshotView(View):
    id: str
    employee: str = ""
    purpose: Purpose
    state: SnapshotState
    note: str
    image_version: str | None
    size_gb: float | None
    taken_at: datetime
    expires_at: datetime | None = None


class NewSnapshot(Strict):
    note: Line | None = None
    # Hetzner's id of a computer of the employee's that the controller does not know.
    server: int | None = Field(None, ge=1, lt=2**53)


@router.get("/snapshots")
def list_snapshots(
    controller: TheController, caller: Anyone, employee: str | None = None
) -> list[SnapshotView]:
    query = select(Snapshot, Employee).where(
        Snapshot.employee_id == Employee.id, caller.own(Employee.customer_id)
    )
    with controller.read() as db:
        if employee is not None:
            query = query.where(Employee.id == find_employee(db, caller, employee).id)
        return [
            SnapshotView.model_validate(row).model_copy(
                update={"employee": its.full_name, "expires_at": expiry(row.purpose, row.taken_at)}
            )
            for row, its in db.execute(query.order_by(Snapshot.taken_at, Snapshot.image_id))
        ]


@router.post("/employees/{employee}/snapshots", status_code=202)
def take(
    controller: TheController, caller: Operator, employee: str, order: NewSnapshot
) -> OperationView:
    """The computer keeps running, so the snapshot is as a power cut would leave its disk."""
    with controller.read() as db:
        cloud = controller.cloud_of(find_employed(db, caller, employee).customer_id)
    server = resources.look_up(cloud, "servers", order.server) if order.server else None
    count_others(controller)
    with controller.write() as db:
        found = find_employed(db, caller, employee)
        request = idle_lane(db, found, caller.actor)
        if order.server:
            started = accept_salvage(db, request, found, server, order.note or "")
            return OperationView.model_validate(started)
        if (computer := computer_of(db, found.id)) is None:
            raise Conflict(f"{found.full_name} has no computer")
        snapshot = plan_snapshot(db, computer, Purpose.MANUAL, order.note or "")
        started = create_snapshot.start(db, request, snapshot.id, computer.id)
        return OperationView.model_validate(started)


@router.delete("/snapshots/{snapshot_id}", status_code=202)
def remove(
    controller: TheController, caller: Operator, snapshot_id: str, force: bool = False
) -> OperationView:
    with controller.write() as db:
        snapshot, employee = find_snapshot(db, caller, snapshot_id)
        request = idle_lane(db, employee, caller.actor)
        if not force and has_no_working_computer(db, employee):
            raise Conflict(
                f"{employee.full_name} has no working computer, so this may be the only copy of "
                "its work; add --force to delete it all the same"
            )
        return OperationView.model_validate(delete_snapshot.start(db, request, snapshot.id))
