"""Joins an operator's WebSocket to a command on an employee's computer."""

import asyncio
import shlex
import signal
from contextlib import suppress

import asyncssh
from anyio import to_thread
from fastapi import WebSocket, WebSocketDisconnect
from pydantic import TypeAdapter, ValidationError

from core.errors import Refusal
from core.shell_stream import CHUNK_BYTES, Channel, Start
from fleet.access.caller import identify
from fleet.controller import Controller
from fleet.employees.lookup import find_employed
from fleet.errors import Conflict, Forbidden
from fleet.journal.chain import record
from fleet.machines.lookup import computer_of, gateway_of
from fleet.machines.tables import Machine
from fleet.routing import TheController, open_router
from fleet.shell.connect import connect_as_employee

START_TIMEOUT_S = 10
# Linux's limit for one argument, which is how sshd hands the line to the shell.
MAX_COMMAND_BYTES = 128 * 1024 - 1

router = open_router()
_START = TypeAdapter(Start)

Process = asyncssh.SSHClientProcess[bytes]


@router.websocket("/v1/employees/{employee}/shell")
async def open_shell(controller: TheController, socket: WebSocket, employee: str) -> None:
    await socket.accept()
    with suppress(WebSocketDisconnect, TimeoutError):
        try:
            start = await _read_start(socket)
            token = socket.headers.get("authorization", "").removeprefix("Bearer ")
            gateway, computer, actor = await to_thread.run_sync(
                _authorise, controller, token, employee, start["command"]
            )
            async with connect_as_employee(controller.vault, gateway, computer, actor) as ssh:
                status = await _run(ssh, socket, start)
            await socket.send_bytes(Channel.EXIT.carrying(b"%d" % status))
        except Refusal as refusal:
            await socket.send_bytes(Channel.REFUSAL.carrying(str(refusal).encode()))
        await socket.close()


async def _read_start(socket: WebSocket) -> Start:
    message = await asyncio.wait_for(socket.receive(), START_TIMEOUT_S)
    if message["type"] == "websocket.disconnect":
        raise WebSocketDisconnect
    try:
        start = _START.validate_json(message.get("text") or "")
    except ValidationError:
        raise Refusal("the first message must say what to run, in UTF-8") from None
    if len(shlex.join(start["command"]).encode()) > MAX_COMMAND_BYTES:
        raise Refusal("the command is longer than 128 KiB; pass its data on standard input")
    return start


def _authorise(
    controller: Controller, token: str, reference: str, command: list[str]
) -> tuple[Machine, Machine, str]:
    with controller.read() as db:
        caller = identify(db, token, None, writing=False)
    if not caller.is_operator:
        raise Forbidden("only an operator's token may run commands on a computer")
    with controller.write() as db:
        employee = find_employed(db, caller, reference)
        gateway, computer = gateway_of(db, employee.customer_id), computer_of(db, employee.id)
        if gateway is None or computer is None or computer.revoked:
            raise Conflict(
                f"{employee.full_name} has no computer to reach: it is {employee.status}"
            )
        # Only the program is recorded: arguments may hold secrets.
        program = command[0][:200] if command else "(login shell)"
        record(
            db, caller.actor, "computer.exec", employee.customer_id, employee.full_name, ran=program
        )
    return gateway, computer, caller.actor


async def _run(ssh: asyncssh.SSHClientConnection, socket: WebSocket, start: Start) -> int:
    process: Process = await ssh.create_process(
        shlex.join(start["command"]) or None,
        encoding=None,
        term_type=start.get("terminal"),
        term_size=start.get("size", ()),
    )
    feeding = asyncio.create_task(_feed(socket, process))
    try:
        await asyncio.gather(
            _forward(process.stdout, socket, Channel.OUTPUT),
            _forward(process.stderr, socket, Channel.ERRORS),
        )
        await process.wait_closed()
    finally:
        feeding.cancel()
    if process.exit_signal:
        return 128 + int(getattr(signal, f"SIG{process.exit_signal[0]}", 127))
    if process.exit_status is None:
        raise Refusal("the connection to the computer ended before the command did")
    return process.exit_status


async def _forward(source: asyncssh.SSHReader[bytes], socket: WebSocket, channel: Channel) -> None:
    while chunk := await source.read(CHUNK_BYTES):
        await socket.send_bytes(channel.carrying(chunk))


async def _feed(socket: WebSocket, process: Process) -> None:
    while message := (await socket.receive()).get("bytes"):
        with suppress(OSError, ValueError):  # a command need not read its input
            if message[0] == Channel.RESIZE:
                columns, rows = map(int, message[1:].split())
                process.change_terminal_size(columns, rows)
            elif message[1:]:
                process.stdin.write(message[1:])
                await process.stdin.drain()
            else:
                process.stdin.write_eof()
    # The operator has gone, as after Ctrl-C.
    with suppress(OSError):
        process.terminate()
    process.close()
