"""The WebSocket that joins a viewer to a computer's VNC server through SSH."""

import asyncio
from contextlib import suppress

import asyncssh
from anyio import to_thread
from fastapi import WebSocket, WebSocketDisconnect
from pydantic import BaseModel, Field, ValidationError

from core.errors import Refusal
from core.link.screen import TAKE_OVER_TAIL_S, VNC_PORT, RecordTakeOver
from fleet.controller import Controller
from fleet.employees.tables import Employee
from fleet.errors import Conflict, Forbidden, Unavailable
from fleet.journal.chain import record
from fleet.machines.lookup import computer_of, gateway_of
from fleet.machines.tables import Machine
from fleet.routing import TheController, open_router
from fleet.screen.links import Pass, verify
from fleet.screen.recordings import expect_take_over
from fleet.screen.rfb import WatchOnly
from fleet.shell.connect import connect_as_employee

HELLO_TIMEOUT_S = 10
RECHECK_S = 2
CHUNK_BYTES = 1 << 16

router = open_router()


class Hello(BaseModel):
    link: str = Field(max_length=4096)
    take_over: bool = False


@router.websocket("/screen/socket")
async def show_screen(controller: TheController, socket: WebSocket) -> None:
    """Text goes first, each way: a `Hello`, then `employee` or `error`. VNC's bytes follow."""
    await socket.accept()
    with suppress(WebSocketDisconnect, TimeoutError):
        try:
            await _show(controller, socket, await _read_hello(socket))
        except Refusal as refusal:
            await socket.send_json({"error": str(refusal)})
        await socket.close()


async def _read_hello(socket: WebSocket) -> Hello:
    try:
        text = await asyncio.wait_for(socket.receive_text(), HELLO_TIMEOUT_S)
        return Hello.model_validate_json(text)
    except (ValidationError, KeyError):
        raise Refusal("the first message must hold the link") from None


def _admit(controller: Controller, hello: Hello) -> tuple[Pass, str, Machine, Machine]:
    granted = _check(controller, hello)
    if hello.take_over and not granted.may_take_over:
        raise Forbidden("this link is for watching only")
    with controller.write() as db:
        employee = db.get(Employee, granted.employee_id)
        computer = employee and computer_of(db, employee.id)
        gateway = employee and gateway_of(db, employee.customer_id)
        if not (employee and computer and gateway) or computer.revoked:
            raise Conflict("the employee has no computer to show")
        act = "screen.take_over" if hello.take_over else "screen.watch"
        record(db, granted.actor, act, employee.customer_id, employee.full_name)
        return granted, employee.full_name, gateway, computer


def _check(controller: Controller, hello: Hello) -> Pass:
    with controller.read() as db:
        return verify(db, hello.link)


async def _keep_recording(controller: Controller, computer: Machine, known: str | None) -> str:
    """Returns the recording's id, which changes if the daemon has been restarted."""
    try:
        recording = await controller.hub.call_async(computer.id, RecordTakeOver(), TAKE_OVER_TAIL_S)
    except Refusal as refusal:
        raise Unavailable(f"a take-over must be recorded, but {refusal}") from None
    if recording.id != known:
        await to_thread.run_sync(expect_take_over, controller, computer, recording.id)
    return recording.id


async def _show(controller: Controller, socket: WebSocket, hello: Hello) -> None:
    granted, name, gateway, computer = await to_thread.run_sync(_admit, controller, hello)
    async with connect_as_employee(controller.vault, gateway, computer, granted.actor) as ssh:
        try:
            screen, controls = await ssh.open_connection("127.0.0.1", VNC_PORT)
        except asyncssh.ChannelOpenError:
            raise Conflict(f"{name} has no desktop; only the full image has one") from None
        recording = await _keep_recording(controller, computer, None) if hello.take_over else None
        await socket.send_json({"employee": name, "may_take_over": granted.may_take_over})

        async def send_pictures() -> None:
            while chunk := await screen.read(CHUNK_BYTES):
                await socket.send_bytes(chunk)

        async def pass_input() -> None:
            allowed = bytes if hello.take_over else WatchOnly().feed
            while chunk := (await socket.receive()).get("bytes"):
                controls.write(allowed(chunk))
                await controls.drain()
            raise WebSocketDisconnect

        async def keep_checking() -> None:
            current = recording
            while True:
                await asyncio.sleep(RECHECK_S)
                await to_thread.run_sync(_check, controller, hello)
                current = current and await _keep_recording(controller, computer, current)

        tasks = [asyncio.create_task(it()) for it in (send_pictures, pass_input, keep_checking)]
        try:
            await next(asyncio.as_completed(tasks))
        finally:
            for task in tasks:
                task.cancel()
