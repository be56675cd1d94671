import re
from typing import Annotated, Any

import typer

from cli import api
from cli.api import employee_path, given
from cli.arguments import EmployeeName, live
from cli.asking import Yes, confirm
from cli.output import Format, Output, cell, show_done, show_list, show_one

TEST_TIMEOUT_S = 90
MINUTES_IN = {"": 1, "m": 1, "h": 60, "d": 24 * 60}

app = typer.Typer(no_args_is_help=True)


def minutes(text: str) -> int:
    span = re.fullmatch(r"([0-9]{1,6}) ?(m|mins?|minutes?|h|hours?|d|days?|)", text.strip().lower())
    if span is None:
        raise typer.BadParameter(f"{text!r} is not a span of time; write 15m, 2h or 1d")
    return int(span[1]) * MINUTES_IN[span[2][:1]]


Every = Annotated[
    int | None, typer.Option(parser=minutes, metavar="SPAN", help="15m or more. [default: 1h]")
]
COMMAND_HELP = "For /bin/sh, as one word. It reports by exiting 0 with output."


Watcher = Annotated[str, typer.Argument(autocompletion=live("/employees/{employee}/watchers"))]


def _path(employee: str, name: str, *below: str) -> str:
    return employee_path(employee, "watchers", api.segment(name), *below)


def _report(watcher: dict[str, Any], output: Format) -> None:
    state = f"next runs at {cell(watcher['next_at'])}" if watcher["next_at"] else "is paused"
    show_done(watcher, output, f"The watcher {watcher['name']} {state}.")


@app.command()
def add(
    employee: EmployeeName,
    name: str,
    command: Annotated[str, typer.Argument(help=COMMAND_HELP)],
    every: Every = None,
    output: Output = Format.TABLE,
) -> None:
    """Add a watcher. It runs on the employee's computer, without model access."""
    body = given(name=name, command=command, every_minutes=every)
    _report(api.post(employee_path(employee, "watchers"), body), output)


@app.command("list")
def list_watchers(employee: EmployeeName, output: Output = Format.TABLE) -> None:
    """List an employee's watchers."""
    columns = ["name", "every_minutes", "next_at", "paused_by", "failures", "command"]
    show_list(api.get(employee_path(employee, "watchers")), columns, output, "No watchers.")


@app.command("set")
def change(
    employee: EmployeeName,
    name: Watcher,
    command: Annotated[str | None, typer.Option(help=COMMAND_HELP)] = None,
    every: Every = None,
    output: Output = Format.TABLE,
) -> None:
    """Change a watcher."""
    if not (body := given(command=command, every_minutes=every)):
        raise typer.BadParameter("give at least one option to change")
    _report(api.request("PATCH", _path(employee, name), json=body), output)


@app.command("test")
def try_out(employee: EmployeeName, name: Watcher, output: Output = Format.TABLE) -> None:
    """Run a watcher now, without waking the employee. Exits 1 if it fails."""
    run = api.request("POST", _path(employee, name, "test"), timeout=TEST_TIMEOUT_S)
    show_one(run | {"would_wake": bool(run["output"]) and not run["exit_status"]}, output)
    raise typer.Exit(1 if run["exit_status"] else 0)


@app.command()
def runs(employee: EmployeeName, name: Watcher, output: Output = Format.TABLE) -> None:
    """List a watcher's latest runs."""
    columns = ["at", "is_test", "exit_status", "output", "errors"]
    show_list(api.get(_path(employee, name, "runs")), columns, output, "It has not run yet.")


@app.command()
def pause(employee: EmployeeName, name: Watcher, output: Output = Format.TABLE) -> None:
    """Pause a watcher."""
    _report(api.request("PATCH", _path(employee, name), json={"paused": True}), output)


@app.command()
def resume(employee: EmployeeName, name: Watcher, output: Output = Format.TABLE) -> None:
    """Let a paused watcher run again."""
    _report(api.request("PATCH", _path(employee, name), json={"paused": False}), output)


@app.command()
def remove(
    employee: EmployeeName, name: Watcher, yes: Yes = False, output: Output = Format.TABLE
) -> None:
    """Remove a watcher."""
    confirm(f"Remove the watcher {name}?", yes)
    show_done(api.request("DELETE", _path(employee, name)), output, f"Removed {name}.")
