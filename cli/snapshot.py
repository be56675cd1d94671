from typing import Annotated

import typer

from cli import api
from cli.api import employee_path
from cli.arguments import Detach, EmployeeName, OptionalEmployee, live
from cli.asking import Yes, confirm
from cli.output import Format, Output, cell, show_done, show_list
from cli.waiting import see_through
from core.errors import Refusal

app = typer.Typer(no_args_is_help=True)


@app.command()
def create(
    name: EmployeeName,
    note: Annotated[str | None, typer.Option(help="Shown in the list.")] = None,
    server: Annotated[
        int | None,
        typer.Option(
            metavar="ID",
            help="After `fleet restore`: shut down and snapshot its computer that the backup "
            "did not know. `fleet status` has the id.",
        ),
    ] = None,
    detach: Detach = False,
    output: Output = Format.TABLE,
) -> None:
    """Snapshot an employee's computer while it runs. It is kept until you delete it."""
    order = {"note": note, "server": server}
    started = api.post(employee_path(name, "snapshots"), order)
    see_through(started, detach, output)
    taken = [row for row in api.get("/snapshots", employee=name) if row["purpose"] == "manual"][-1]
    show_done(taken, output, f"Took snapshot {taken['id']} of {taken['employee']}.")


@app.command("list")
def list_snapshots(
    name: OptionalEmployee = None,
    output: Output = Format.TABLE,
) -> None:
    """List snapshots, oldest first."""
    columns = ["id", "employee", "purpose", "state", "taken_at", "expires_at", "note"]
    show_list(api.get("/snapshots", employee=name), columns, output, "No snapshots.")


Which = Annotated[
    list[str],
    typer.Argument(metavar="[EMPLOYEE] SNAPSHOT", autocompletion=live("/snapshots", "id")),
]


def _find(words: list[str]) -> dict[str, str]:
    if len(words) > 2:
        raise typer.BadParameter("give one snapshot")
    *employee, wanted = words
    for row in api.get("/snapshots", employee=next(iter(employee), None)):
        if row["id"] == wanted.strip().lower():
            return dict(row)
    raise Refusal(f"there is no such snapshot {wanted[:60]!r}; see `fleet snapshot list`")


@app.command()
def restore(
    which: Which,
    trust_evidence: Annotated[
        bool, typer.Option("--trust-evidence", help="Allow a quarantined computer's snapshot.")
    ] = False,
    yes: Yes = False,
    detach: Detach = False,
    output: Output = Format.TABLE,
) -> None:
    """Roll a computer back. The disk that this replaces is snapshotted, and kept for 7 days."""
    snapshot = _find(which)
    confirm(f"Roll {snapshot['employee']} back to {cell(snapshot['taken_at'])}?", yes)
    started = api.post(f"/snapshots/{snapshot['id']}/restore", {"trust_evidence": trust_evidence})
    operation = see_through(started, detach, output)
    sentence = f"Restored {snapshot['employee']} from {snapshot['id']}."
    show_done(operation, output, sentence)


@app.command()
def delete(
    which: Which,
    force: Annotated[
        bool, typer.Option("--force", help="Even if it may be the only copy of someone's work.")
    ] = False,
    yes: Yes = False,
    detach: Detach = False,
    output: Output = Format.TABLE,
) -> None:
    """Delete a snapshot for good."""
    snapshot = _find(which)
    confirm(f"Delete {snapshot['employee']}'s {snapshot['purpose']} snapshot for good?", yes)
    started = api.request("DELETE", f"/snapshots/{snapshot['id']}", params={"force": force})
    operation = see_through(started, detach, output)
    show_done(operation, output, f"Deleted {snapshot['id']}.")
