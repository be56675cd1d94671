"""fleet screen, and fleet recording."""

import asyncio
import contextlib
import webbrowser
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

import typer

from cli import api
from cli.api import employee_path
from cli.arguments import EmployeeName
from cli.contexts import Context, current_context
from cli.output import Format, Output, say, show_done, show_list
from core.durable import replacing
from core.errors import Refusal
from core.unix_socket import short_address

app = typer.Typer()
recording_app = typer.Typer(no_args_is_help=True)

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


@app.command()
def screen(
    employee: EmployeeName,
    minutes: Annotated[int, typer.Option(min=1, max=480, help="How long the link works.")] = 30,
    watch_only: Annotated[bool, typer.Option("--watch-only", help="Allow no take-over.")] = False,
    link: Annotated[
        bool, typer.Option("--link", help="Only print a link to the controller, to pass on.")
    ] = False,
    browser: Annotated[bool, typer.Option(help="Open the page in a browser.")] = True,
    output: Output = Format.TABLE,
) -> None:
    """Watch an employee's desktop in a browser, and take it over."""
    asked = {"seconds": minutes * 60, "may_take_over": not watch_only}
    made = api.post(employee_path(employee, "screen-links"), asked)
    if link or output is Format.JSON:
        show_done(made, output, made["url"])
    else:
        with contextlib.suppress(KeyboardInterrupt):
            asyncio.run(_offer_locally(made["url"], minutes, browser))


async def _offer_locally(url: str, minutes: int, browser: bool) -> None:
    """A browser can neither use the controller's Unix socket nor trust its own authority."""
    context = current_context()

    async def relay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(OSError, asyncio.CancelledError):
            answers, questions = await _dial(context)
            await asyncio.gather(_copy(reader, questions), _copy(answers, writer))

    server = await asyncio.start_server(relay, "127.0.0.1", 0)
    host, port = server.sockets[0].getsockname()
    local = urlsplit(url)._replace(scheme="http", netloc=f"{host}:{port}").geturl()
    print(local, flush=True)
    say(f"The page works for {minutes} minutes, or until Ctrl-C.")
    if browser:
        await asyncio.to_thread(webbrowser.open, local)
    await asyncio.sleep(minutes * 60)


async def _dial(context: Context) -> Streams:
    if context.socket:
        with short_address(context.socket) as address:
            return await asyncio.open_unix_connection(address)
    place = urlsplit(context.url)
    return await asyncio.open_connection(place.hostname, place.port or 443, ssl=api.trust(context))


async def _copy(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    with contextlib.closing(sink):
        while chunk := await source.read(1 << 16):
            sink.write(chunk)
            await sink.drain()


@recording_app.command("list")
def list_recordings(employee: EmployeeName, output: Output = Format.TABLE) -> None:
    """List the recorded work sessions (ses_…) and take-overs (tak_…) of the last 14 days."""
    rows = api.get(employee_path(employee, "recordings"))
    show_list(rows, ["id", "created_at", "size_bytes"], output, "No recordings.")


@recording_app.command()
def save(
    employee: EmployeeName, recording: Annotated[str, typer.Argument(metavar="ID")], file: Path
) -> None:
    """Save a recording as an MP4 file."""
    if file.exists():
        raise Refusal(f"{file} exists; name another file")
    path = employee_path(employee, "recordings", api.segment(recording))
    with api.stream("GET", path) as reply, replacing(file) as saved:
        saved.writelines(reply.iter_bytes())
    say(f"Saved {file}.")
