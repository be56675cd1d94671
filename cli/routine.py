from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

import typer

from cli import api
from cli.api import employee_path, given
from cli.arguments import EmployeeName, live
from cli.asking import Yes, confirm, read_text
from cli.output import Format, Output, cell, show_done, show_list, show_one

app = typer.Typer(no_args_is_help=True)

Routine = Annotated[
    str,
    typer.Argument(
        metavar="ROUTINE",
        help="Its title or id.",
        autocompletion=live("/employees/{employee}/routines", "id"),
    ),
]
Brief = Annotated[str | None, typer.Option(help="What to do.")]
BriefFile = Annotated[Path | None, typer.Option(help="Read the brief from a file, or - for stdin.")]
Zone = Annotated[str | None, typer.Option("--time-zone", help="[default: the customer's]")]
DAYS = typer.Option(help="Such as mon-fri, 'mon,thu' or daily.")
TIME = typer.Option("--time", "--at", help="Such as 09:00.")


def _path(employee: str, routine: str) -> str:
    return employee_path(employee, "routines", quote(routine, safe="", errors="replace"))


def _brief(text: str | None, file: Path | None) -> str | None:
    if text is not None and file:
        raise typer.BadParameter("give --brief or --brief-file, not both")
    return read_text(file) if file else text


def _report(routine: dict[str, Any], output: Format) -> None:
    state = f"next runs at {cell(routine['next_at'])}" if routine["on"] else "is off"
    hint = "" if routine["on"] else "; `fleet routine on` switches it on"
    show_done(routine, output, f"The routine {routine['title']!r} {state}{hint}.")


@app.command()
def add(
    employee: EmployeeName,
    title: str,
    days: Annotated[str, DAYS],
    time: Annotated[str, TIME],
    brief: Brief = None,
    brief_file: BriefFile = None,
    zone: Zone = None,
    on: Annotated[bool, typer.Option("--on", help="Switch it on at once.")] = False,
    output: Output = Format.TABLE,
) -> None:
    """Add a routine. It is off until switched on."""
    if (text := _brief(brief, brief_file)) is None:
        raise typer.BadParameter("give --brief or --brief-file")
    body = given(title=title, brief=text, days=days, time=time, zone=zone, on=on)
    _report(api.post(employee_path(employee, "routines"), body), output)


@app.command("list")
def list_routines(employee: EmployeeName, output: Output = Format.TABLE) -> None:
    """List an employee's routines."""
    columns = ["id", "title", "days", "time", "zone", "on", "next_at"]
    show_list(api.get(employee_path(employee, "routines")), columns, output, "No routines.")


@app.command()
def show(employee: EmployeeName, routine: Routine, output: Output = Format.TABLE) -> None:
    """Show a routine with its brief."""
    show_one(api.get(_path(employee, routine)), output)


@app.command("set")
def change(
    employee: EmployeeName,
    routine: Routine,
    title: Annotated[str | None, typer.Option()] = None,
    days: Annotated[str | None, DAYS] = None,
    time: Annotated[str | None, TIME] = None,
    brief: Brief = None,
    brief_file: BriefFile = None,
    zone: Zone = None,
    output: Output = Format.TABLE,
) -> None:
    """Change a routine."""
    body = given(title=title, brief=_brief(brief, brief_file), days=days, time=time, zone=zone)
    if not body:
        raise typer.BadParameter("give at least one option to change")
    _report(api.request("PATCH", _path(employee, routine), json=body), output)


@app.command()
def on(employee: EmployeeName, routine: Routine, output: Output = Format.TABLE) -> None:
    """Switch a routine on."""
    _report(api.request("PATCH", _path(employee, routine), json={"on": True}), output)


@app.command()
def off(employee: EmployeeName, routine: Routine, output: Output = Format.TABLE) -> None:
    """Switch a routine off, and drop its occurrences that still wait."""
    _report(api.request("PATCH", _path(employee, routine), json={"on": False}), output)


@app.command()
def remove(
    employee: EmployeeName, routine: Routine, yes: Yes = False, output: Output = Format.TABLE
) -> None:
    """Remove a routine."""
    confirm(f"Remove the routine {routine!r} and its brief?", yes)
    removed = api.request("DELETE", _path(employee, routine))
    show_done(removed, output, f"Removed {removed['title']!r}.")
