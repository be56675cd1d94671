"""`fleet exec` and `fleet ssh`: this terminal, joined to a command on a computer."""

import json
import os
import signal
import sys
import termios
import threading
import tty
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Annotated

import typer
from websockets.exceptions import ConnectionClosed, WebSocketException
from websockets.sync.client import ClientConnection, connect, unix_connect

from cli import api
from cli.api import employee_path
from cli.arguments import EmployeeName
from cli.contexts import current_context
from core.errors import Refusal
from core.shell_stream import CHUNK_BYTES, Channel, Start
from core.unix_socket import short_address

exec_app = typer.Typer()
ssh_app = typer.Typer()


@exec_app.command()
def run(
    employee: EmployeeName, command: Annotated[list[str], typer.Argument(metavar="-- CMD...")]
) -> None:
    """Run a command as the employee's user, in its home, outside any work session.

    Standard input, output and error, and the exit status, are passed on.
    """
    with _dial(employee, {"command": command}) as socket:
        raise typer.Exit(_relay(socket))


@ssh_app.command()
def log_in(employee: EmployeeName) -> None:
    """Open a login shell as the employee's user."""
    if not sys.stdin.isatty():
        with _dial(employee, {"command": []}) as socket:
            raise typer.Exit(_relay(socket))
    columns, rows = os.get_terminal_size(0)
    start: Start = {"command": [], "terminal": os.getenv("TERM", "xterm"), "size": (columns, rows)}
    with _dial(employee, start) as socket, _raw_terminal():

        def resized(*_: object) -> None:
            socket.send(Channel.RESIZE.carrying(b"%d %d" % tuple(os.get_terminal_size(0))))

        signal.signal(signal.SIGWINCH, resized)
        raise typer.Exit(_relay(socket))


@contextmanager
def _dial(employee: str, start: Start) -> Iterator[ClientConnection]:
    context = current_context()
    path = "/v1" + employee_path(employee, "shell")
    headers = api.credentials(context)
    with ExitStack() as stack:
        try:
            if context.socket:
                address = stack.enter_context(short_address(context.socket))
                dialling = unix_connect(
                    address, f"ws://fleet{path}", additional_headers=headers, ping_timeout=None
                )
            else:
                url = context.url.replace("https", "wss", 1) + path
                dialling = connect(
                    url, ssl=api.trust(context), additional_headers=headers, ping_timeout=None
                )
            socket = stack.enter_context(dialling)
        except (OSError, WebSocketException) as error:
            raise api.unreachable(context, error) from None
        socket.send(json.dumps(start))
        yield socket


@contextmanager
def _raw_terminal() -> Iterator[None]:
    before = termios.tcgetattr(0)
    tty.setraw(0)
    try:
        yield
    finally:
        termios.tcsetattr(0, termios.TCSADRAIN, before)


def _send_input(socket: ClientConnection) -> None:
    with suppress(ConnectionClosed):
        with suppress(OSError):  # standard input may be closed
            while chunk := os.read(0, CHUNK_BYTES):
                socket.send(Channel.INPUT.carrying(chunk))
        socket.send(Channel.INPUT.carrying(b""))


def _relay(socket: ClientConnection) -> int:
    threading.Thread(target=_send_input, args=[socket], daemon=True).start()
    outputs = {Channel.OUTPUT: sys.stdout.buffer, Channel.ERRORS: sys.stderr.buffer}
    with suppress(ConnectionClosed):
        while message := socket.recv(decode=False):
            channel, data = Channel(message[0]), message[1:]
            if channel is Channel.EXIT:
                return int(data)
            if channel is Channel.REFUSAL:
                raise Refusal(data.decode())
            outputs[channel].write(data)
            outputs[channel].flush()
    raise Refusal("the connection to the controller ended before the command did")
