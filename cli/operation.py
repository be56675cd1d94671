from typing import Annotated

import typer

from cli import api
from cli.arguments import live
from cli.output import Format, Output, show_done, show_list, show_one
from cli.waiting import follow

app = typer.Typer(no_args_is_help=True)

OperationId = Annotated[str, typer.Argument(metavar="ID", autocompletion=live("/operations", "id"))]


def _path(operation_id: str) -> str:
    return f"/operations/{api.segment(operation_id)}"


@app.command("list")
def list_operations(
    unfinished: Annotated[bool, typer.Option("--unfinished", help="Only those under way.")] = False,
    limit: int = 50,
    output: Output = Format.TABLE,
) -> None:
    """List operations, newest first."""
    rows = api.get("/operations", unfinished=unfinished, limit=limit)
    if output is Format.TABLE:
        for row in rows:
            row["note"] = row["error"] or (None if row["finished_at"] else row["progress"])
    show_list(rows, ["id", "created_at", "kind", "target", "state", "note"], output, "None.")


@app.command()
def show(operation_id: OperationId, output: Output = Format.TABLE) -> None:
    """Show one operation."""
    show_one(api.get(_path(operation_id)), output)


@app.command()
def wait(operation_id: OperationId, output: Output = Format.TABLE) -> None:
    """Follow an operation to its end. Exit 1 unless it succeeds."""
    operation = follow(api.get(_path(operation_id)))
    show_done(operation, output, f"{operation['kind']} {operation['target']}: done.")


@app.command()
def cancel(operation_id: OperationId, output: Output = Format.TABLE) -> None:
    """Ask an operation to stop and undo its work."""
    operation = api.post(f"{_path(operation_id)}/cancel")
    sentence = "Asked it to stop. If it is past the point of no return, it finishes instead."
    show_done(operation, output, sentence)
