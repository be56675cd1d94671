from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from cli import api
from cli.api import employee_path, given
from cli.arguments import EmployeeName, live
from cli.asking import Yes, confirm, read_text
from cli.memory import VERSION_COLUMNS
from cli.output import Format, Output, show_done, show_list
from core.errors import Refusal

ENTRY = "SKILL.md"
MAX_FOLDER_ENTRIES = 1000

app = typer.Typer(no_args_is_help=True)


Skill = Annotated[str, typer.Argument(autocompletion=live("/employees/{employee}/skills"))]


def _path(employee: str, name: str, *below: str) -> str:
    return employee_path(employee, "skills", api.segment(name), *below)


def _read_files(source: Path) -> dict[str, str]:
    """Hidden files, such as .git and .env, are no part of a skill."""
    if not source.is_dir():
        return {ENTRY: read_text(source)}
    found = (path.relative_to(source) for path in source.rglob("*") if path.is_file())
    shown = (path for path in found if not any(part.startswith(".") for part in path.parts))
    paths = list(islice(shown, MAX_FOLDER_ENTRIES + 1))
    if len(paths) > MAX_FOLDER_ENTRIES:
        raise Refusal(
            f"{source} holds over {MAX_FOLDER_ENTRIES} files; name the skill's own folder"
        )
    return {
        ENTRY if str(path).lower() == ENTRY.lower() else str(path): read_text(source / path)
        for path in paths
    }


@app.command("list")
def list_skills(employee: EmployeeName, output: Output = Format.TABLE) -> None:
    """List an employee's skills: its own, and the read-only ones that people gave it."""
    columns = ["name", "read_only", "number", "at", "author"]
    show_list(api.get(employee_path(employee, "skills")), columns, output, "No skills.")


@app.command()
def show(
    employee: EmployeeName,
    name: Skill,
    version: Annotated[int | None, typer.Option(help="An earlier one.")] = None,
    output: Output = Format.TABLE,
) -> None:
    """Print a skill."""
    versions = api.get(_path(employee, name, "versions"))
    chosen = next((each for each in versions if version in (None, each["number"])), None)
    if chosen is None or not chosen["files"]:
        raise Refusal(f"{name} is not there in that version; see `fleet skill history`")
    others = [f"\n== {path}\n{text}" for path, text in chosen["files"].items() if path != ENTRY]
    show_done(chosen, output, "\n".join([chosen["files"][ENTRY].rstrip(), *others]))


@app.command()
def give(
    employee: EmployeeName,
    name: str,
    source: Annotated[
        Path, typer.Argument(help="A Markdown file, a folder with a SKILL.md, or - for stdin.")
    ],
    read_only: Annotated[
        bool | None,
        typer.Option("--read-only/--own", help="[default: as it was; read-only if new]"),
    ] = None,
    output: Output = Format.TABLE,
) -> None:
    """Give an employee a skill, or replace one."""
    files = _read_files(source)
    if not files.get(ENTRY, "").strip():
        raise Refusal(f"{source} is empty, or has no {ENTRY}; `fleet skill remove` removes a skill")
    body = given(files=files, read_only=read_only)
    saved = api.request("PUT", _path(employee, name), json=body)
    show_done(saved, output, f"Saved as version {saved['number']}; the next session has it.")


@app.command()
def history(employee: EmployeeName, name: Skill, output: Output = Format.TABLE) -> None:
    """List a skill's versions."""
    show_list(api.get(_path(employee, name, "versions")), VERSION_COLUMNS, output, "No versions.")


@app.command()
def remove(
    employee: EmployeeName, name: Skill, yes: Yes = False, output: Output = Format.TABLE
) -> None:
    """Remove a skill. Its versions stay in the history."""
    confirm(f"Remove the skill {name}?", yes)
    show_done(api.request("DELETE", _path(employee, name)), output, f"Removed {name}.")
