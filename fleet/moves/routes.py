from datetime import datetime
from typing import Annotated

from fastapi import Query
from sqlalchemy import select

from core.link.moves import LeftBehind
from fleet.access.caller import Caller
from fleet.controller import Controller
from fleet.employees.lookup import find_employed, find_employee
from fleet.employees.tables import EmployeeState
from fleet.errors import Conflict
from fleet.gateways.enforcement import await_enforcement
from fleet.images.catalogue import read_catalogue, version_for_move
from fleet.moves.going_back import accept_going_back, way_back
from fleet.moves.lookup import disk_holder, server_status
from fleet.moves.move import accept_move
from fleet.moves.quarantine import accept_quarantine
from fleet.moves.restart import accept_restart
from fleet.moves.tables import Move, MoveKind, MoveState
from fleet.names import Line
from fleet.offboarding.restore import accept_restore
from fleet.operations.lanes import idle_lane
from fleet.operations.routes import OperationView
from fleet.routing import Anyone, Operator, TheController, View, api_router
from fleet.settings import Strict
from fleet.snapshots.lookup import find_snapshot
from fleet.snapshots.quota import count_others
from snapshots.retention import Purpose

router = api_router("moves")


class MoveOrder(Strict):
    image: Line | None = None


class RestoreOrder(Strict):
    trust_evidence: bool = False


class MoveView(View):
    id: str
    kind: MoveKind
    state: MoveState
    reason: str | None
    from_version: str | None
    to_version: str | None
    started_at: datetime
    ended_at: datetime | None
    left_behind: list[LeftBehind]
    left_behind_count: int


def _survey(controller: Controller, caller: Caller, employee: str) -> str:
    """Learn from the cloud what a write transaction cannot wait for; return the server's status."""
    with controller.read() as db:
        found = find_employed(db, caller, employee)
        idle_lane(db, found, caller.actor)
        computer = disk_holder(db, found.id)
    count_others(controller)
    return server_status(controller, computer)


@router.post("/employees/{employee}/move", status_code=202)
def move_employee(
    controller: TheController, caller: Operator, employee: str, order: MoveOrder
) -> OperationView:
    status = _survey(controller, caller, employee)
    catalogue = read_catalogue(controller)
    with controller.write() as db:
        found = find_employed(db, caller, employee)
        version = version_for_move(db, catalogue, order.image)
        started = accept_move(db, caller.actor, found, version, status)
        return OperationView.model_validate(started)


@router.post("/employees/{employee}/move-back", status_code=202)
def move_back(controller: TheController, caller: Operator, employee: str) -> OperationView:
    """To the disk as it was before the last move. The present disk is snapshotted first."""
    status = _survey(controller, caller, employee)
    with controller.write() as db:
        found = find_employed(db, caller, employee)
        started = accept_going_back(db, caller.actor, found, way_back(db, found), status)
        return OperationView.model_validate(started)


@router.post("/snapshots/{snapshot_id}/restore", status_code=202)
def restore_snapshot(
    controller: TheController, caller: Operator, snapshot_id: str, order: RestoreOrder
) -> OperationView:
    with controller.read() as db:
        snapshot, employee = find_snapshot(db, caller, snapshot_id)
    if snapshot.purpose is Purpose.EVIDENCE and not order.trust_evidence:
        raise Conflict(
            "this is the disk of a quarantined computer; "
            "add --trust-evidence only if it has been found clean"
        )
    if employee.state is EmployeeState.OFFBOARDED:
        with controller.write() as db:
            snapshot, employee = find_snapshot(db, caller, snapshot_id)
            started = accept_restore(db, caller.actor, employee, snapshot)
            return OperationView.model_validate(started)
    status = _survey(controller, caller, employee.id)
    with controller.write() as db:
        snapshot, _ = find_snapshot(db, caller, snapshot_id)
        found = find_employed(db, caller, employee.id)
        started = accept_going_back(db, caller.actor, found, snapshot, status)
        return OperationView.model_validate(started)


@router.post("/employees/{employee}/restart", status_code=202)
def restart_computer(controller: TheController, caller: Operator, employee: str) -> OperationView:
    """Shuts the computer down, by force if it hangs, and starts it again."""
    status = _survey(controller, caller, employee)
    with controller.write() as db:
        found = find_employed(db, caller, employee)
        return OperationView.model_validate(accept_restart(db, caller.actor, found, status))


@router.post("/employees/{employee}/quarantine", status_code=202)
def quarantine_employee(
    controller: TheController, caller: Operator, employee: str
) -> OperationView:
    with controller.write() as db:
        found = find_employed(db, caller, employee)
        started = OperationView.model_validate(accept_quarantine(db, caller.actor, found))
    await_enforcement(controller, found.customer_id)
    return started


@router.get("/employees/{employee}/moves")
def list_moves(
    controller: TheController,
    caller: Anyone,
    employee: str,
    limit: Annotated[int, Query(ge=1, le=100)] = 20,
) -> list[MoveView]:
    """Newest first."""
    with controller.read() as db:
        own = select(Move).filter_by(employee_id=find_employee(db, caller, employee).id)
        rows = db.scalars(own.order_by(Move.number.desc()).limit(limit))
        return [MoveView.model_validate(row) for row in rows]
