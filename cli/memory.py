from pathlib import Path
from typing import Annotated

import typer

from cli import api
from cli.api import customer_path, employee_path, given
from cli.arguments import CustomerName, EmployeeName
from cli.asking import TextFile, Yes, confirm, read_text
from cli.output import Format, Output, plain, say, show_done, show_json, show_list

VERSION_COLUMNS = ["number", "at", "author", "remark"]

app = typer.Typer(no_args_is_help=True)


def _read_replacement(file: Path, yes: bool) -> str:
    if not (text := read_text(file)).strip():
        confirm(f"{file} is empty. Erase the present text?", yes)
    return text


def _save(employee: str, text: str, based_on: int | None, output: Output) -> None:
    body = given(text=text, based_on=based_on)
    saved = api.request("PUT", employee_path(employee, "memory"), json=body)
    show_done(saved, output, f"Saved as version {saved['version']}; the next session has it.")


@app.command()
def show(
    employee: EmployeeName,
    version: Annotated[int | None, typer.Option(help="An earlier one.")] = None,
    output: Output = Format.TABLE,
) -> None:
    """Print an employee's memory."""
    memory = api.get(employee_path(employee, "memory"), version=version)
    show_done(memory, output, memory["text"])


@app.command("set")
def replace(
    employee: EmployeeName,
    file: TextFile,
    based_on: Annotated[
        int | None, typer.Option(help="The version you edited; later ones are merged in.")
    ] = None,
    yes: Yes = False,
    output: Output = Format.TABLE,
) -> None:
    """Replace an employee's memory. What a running session changes is merged in."""
    _save(employee, _read_replacement(file, yes), based_on, output)


@app.command()
def history(employee: EmployeeName, output: Output = Format.TABLE) -> None:
    """List the memory's versions."""
    rows = api.get(employee_path(employee, "memory", "versions"))
    show_list(rows, VERSION_COLUMNS, output, "It has remembered nothing yet.")


@app.command()
def restore(employee: EmployeeName, version: int, output: Output = Format.TABLE) -> None:
    """Make an earlier version the current one."""
    earlier = api.get(employee_path(employee, "memory"), version=version)
    _save(employee, earlier["text"], None, output)


@app.command()
def review(
    employee: EmployeeName,
    accept: Annotated[
        bool | None, typer.Option("--accept/--discard", help="Without either, print them.")
    ] = None,
    output: Output = Format.TABLE,
) -> None:
    """Read, then accept or discard, the memory and own skills that a quarantine set aside."""
    path = employee_path(employee, "review")
    if accept is not None:
        held = api.post(path, {"accept": accept})
        names = ", ".join(version["name"] for version in held)
        return show_done(held, output, f"{'Accepted' if accept else 'Discarded'}: {names}.")
    held = api.get(path)
    if output is Format.JSON:
        return show_json(held)
    for version in held:
        for name, text in version["files"].items():
            print(plain(f"== {version['name']}: {name}\n{text}\n", lines=True))
    return None if held else say("Nothing awaits a review.")


@app.command()
def brief(
    customer: CustomerName,
    file: Annotated[
        Path | None, typer.Option("--set", metavar="FILE", help="Replace it; - for standard input.")
    ] = None,
    yes: Yes = False,
    output: Output = Format.TABLE,
) -> None:
    """Print or replace the company brief, with which all of a customer's sessions open."""
    path = customer_path(customer, "brief")
    if file:
        saved = api.request("PUT", path, json={"text": _read_replacement(file, yes)})
        return show_done(saved, output, "Saved.")
    found = api.get(path)
    return show_done(found, output, found["text"])
