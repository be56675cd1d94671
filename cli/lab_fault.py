"""fleet lab fault: making the lab's cloud fail on purpose."""

from typing import Annotated, Any

import typer

from cli.output import Format, Output, show_list
from lab.client import LabClient

app = typer.Typer(help="Make the lab's cloud fail on purpose.", no_args_is_help=True)

Operation = Annotated[
    str | None, typer.Argument(help="Such as create_server, as `calls` shows it. Default: any.")
]
Times = Annotated[int, typer.Option(min=0, help="How often it strikes; 0 is until `clear`.")]
Skip = Annotated[int, typer.Option(min=0, help="Let so many pass first.")]


def _inject(kind: str, times: int, **details: Any) -> None:
    fault = {
        name: value.lower() if isinstance(value, str) else value for name, value in details.items()
    }
    LabClient.current().request(
        "POST", "/cloud/lab/faults", {"kind": kind, "times": times or None, **fault}
    )
    lasting = f"for {times} occasion(s)" if times else "until `fleet lab fault clear`"
    typer.echo(f"Injected {kind}, {lasting}.")


@app.command("no-capacity")
def no_capacity(
    location: str | None = None, server_type: str | None = None, times: Times = 0
) -> None:
    """New servers are sold out: everywhere, or in one location, or of one type."""
    _inject("no-capacity", times, location=location, server_type=server_type)


@app.command()
def quota(operation: Operation = None, times: Times = 0) -> None:
    """The account's quota is spent."""
    _inject("quota", times, operation=operation)


@app.command()
def error(code: str, operation: Operation = None, times: Times = 1, skip: Skip = 0) -> None:
    """A call has no effect, and gives one of Hetzner's error codes."""
    _inject("error", times, operation=operation, code=code, skip=skip)


@app.command("lost-reply")
def lost_reply(operation: Operation = None, times: Times = 1, skip: Skip = 0) -> None:
    """A call has its effect, and then its connection breaks."""
    _inject("lost-reply", times, operation=operation, skip=skip)


@app.command("failed-action")
def failed_action(operation: Operation = None, times: Times = 1, skip: Skip = 0) -> None:
    """A call is accepted, and then its action fails."""
    _inject("failed-action", times, operation=operation, skip=skip)


@app.command("slow-action")
def slow_action(operation: Operation = None, seconds: float = 60, times: Times = 1) -> None:
    """An action takes longer. A slow snapshot is `slow-action create_image`."""
    _inject("slow-action", times, operation=operation, seconds=seconds)


@app.command("list")
def list_faults(output: Output = Format.TABLE) -> None:
    """List the faults that have yet to strike."""
    faults = LabClient.current().request("GET", "/cloud/lab/faults")
    rows = [{"name": fault.pop("kind"), **fault} for fault in faults]
    columns = ["name", "operation", "times", "skip", "code", "location", "server_type"]
    show_list(rows, columns, output, "No faults.")


@app.command()
def clear() -> None:
    """Remove every fault, and let slow actions finish."""
    LabClient.current().request("DELETE", "/cloud/lab/faults")
    typer.echo("The cloud works again.")


@app.command()
def calls(output: Output = Format.TABLE) -> None:
    """List the calls that the cloud has had."""
    log = LabClient.current().request("GET", "/cloud/lab/calls")
    rows = [{"id": number, **call} for number, call in enumerate(log, 1)]
    show_list(rows, ["id", "operation", "path", "status", "reply_lost"], output, "No calls.")
