"""A move's copy of the work folder: in from the helper, out to the new computer, then deleted.

It arrives encrypted, and its key is sealed to the new computer, so nothing here can read it.
"""

from http import HTTPStatus
from pathlib import Path

from anyio import to_thread
from fastapi import Request, Response
from fastapi.responses import FileResponse
from sqlalchemy import select

from core.errors import Refusal
from core.link.moves import ReceiveFolder, SendFolder, Transfer
from fleet.controller import Controller
from fleet.errors import NotFound
from fleet.machines.tables import Machine
from fleet.moves.computers import answers
from fleet.moves.settings import MoveSettings
from fleet.moves.tables import Move, MoveState
from fleet.operations.engine import step
from fleet.routing import CallingMachine, TheController, machine_router
from fleet.store.database import Transaction
from fleet.uploads import save_body

router = machine_router()


class OverTheLimit(Refusal):
    pass


def find_move(db: Transaction, move_id: str) -> Move:
    return db.scalars(select(Move).filter_by(id=move_id)).one()


def _copy_for(controller: Controller, move_id: str, **role: str) -> Path:
    with controller.read() as db:
        if not db.scalar(select(Move.id).filter_by(id=move_id, state=MoveState.RUNNING, **role)):
            raise NotFound("this machine has no such part in a move")
    return controller.files("copies") / move_id


@router.put("/copies/{move_id}")
async def take_copy(
    controller: TheController, helper: CallingMachine, move_id: str, request: Request
) -> Response:
    path = await to_thread.run_sync(lambda: _copy_for(controller, move_id, helper_id=helper.id))
    await save_body(request, path, _limit_bytes(controller))
    return Response(status_code=HTTPStatus.NO_CONTENT)


@router.get("/copies/{move_id}")
def give_copy(controller: TheController, computer: CallingMachine, move_id: str) -> Response:
    response = FileResponse(_copy_for(controller, move_id, new_id=computer.id))
    response.chunk_size = 1024 * 1024
    return response


def _limit_bytes(controller: Controller) -> int:
    return controller.settings.table(MoveSettings).max_copy_mib * 2**20


def _follow(
    controller: Controller, machine_id: str | None, order: SendFolder | ReceiveFolder, who: str
) -> Transfer:
    assert machine_id
    timeout_s = controller.settings.table(MoveSettings).copy_minutes * 60
    progress = answers(controller, machine_id, order, who, timeout_s)
    return next(answer for answer in progress if answer.finished)


@step("copying the work folder from the helper")
def collect_folder(controller: Controller, move_id: str) -> None:
    with controller.read() as db:
        move = find_move(db, move_id)
        recipient = db.get_one(Machine, move.new_id).public_key
    assert recipient
    order = SendFolder(move_id=move_id, recipient=recipient, limit_bytes=_limit_bytes(controller))
    sent = _follow(controller, move.helper_id, order, "helper")
    if sent.too_large:
        raise OverTheLimit(
            f"its work folder is over {order.limit_bytes >> 20:,} MiB compressed; "
            "remove large files from it, or raise `moves.max_copy_mib`"
        )
    with controller.write() as db:
        move = find_move(db, move_id)
        move.envelope, move.left_behind_count = sent.envelope, sent.left_behind_count
        move.left_behind = [entry.model_dump() for entry in sent.left_behind]


@step("copying the work folder to the new computer")
def deliver_folder(controller: Controller, move_id: str) -> None:
    with controller.read() as db:
        move = find_move(db, move_id)
        assert move.envelope
    order = ReceiveFolder(move_id=move_id, envelope=move.envelope)
    _follow(controller, move.new_id, order, "new computer")


def delete_ended_copies(controller: Controller) -> None:
    """Half-written ones too, which a killed controller leaves."""
    files = list(controller.files("copies").iterdir())
    with controller.read() as db:
        running = db.scalars(select(Move.id).filter_by(state=MoveState.RUNNING)).all()
    for file in files:
        if not any(move_id in file.name for move_id in running):
            file.unlink(missing_ok=True)
