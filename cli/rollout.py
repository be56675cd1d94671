import time
from typing import Annotated, Any

import typer

from cli import api
from cli.arguments import CustomerFilter, complete_employee, live
from cli.asking import Yes, confirm
from cli.output import Format, Output, cell, plain, say, show_json, show_list
from cli.waiting import get_patiently

app = typer.Typer(no_args_is_help=True)

LATEST = "/rollouts/latest"
POLL_S = 1
MAX_ROWS = 50

Wait = Annotated[
    bool,
    typer.Option(
        "--wait/--detach",
        help="Wait until it stops, which can take hours; exit 1 if it falls short.",
    ),
]


@app.command()
def start(
    version: Annotated[str, typer.Argument(autocompletion=live("/releases", "version"))],
    first: Annotated[
        str | None,
        typer.Option(
            metavar="EMPLOYEE",
            autocompletion=complete_employee,
            help="Who goes first; default: an idle one.",
        ),
    ] = None,
    customer: CustomerFilter = None,
    soak: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", min=0, help="The time that proves an idle machine."),
    ] = None,
    wait: Wait = False,
    output: Output = Format.TABLE,
) -> None:
    """Take a published release to one employee and, once it is proven there, to all in waves."""
    new = {"version": version, "first": first, "customer": customer, "soak_s": soak}
    _finish(api.post("/rollouts", new), wait, output)


@app.command()
def status(wait: Wait = False, output: Output = Format.TABLE) -> None:
    """Show the latest rollout: where each machine stands, and why it halted if it did."""
    _finish(api.get(LATEST), wait, output)


@app.command()
def pause(output: Output = Format.TABLE) -> None:
    """Update no further machine."""
    _show(api.post(f"{LATEST}/pause"), output)


@app.command()
def resume(wait: Wait = False, output: Output = Format.TABLE) -> None:
    """Go on after a pause or a halt, without the machines that rolled back."""
    _finish(api.post(f"{LATEST}/resume"), wait, output)


@app.command()
def undo(yes: Yes = False, wait: Wait = False, output: Output = Format.TABLE) -> None:
    """Send every machine on the latest rollout's version back to the one that it has kept."""
    confirm(f"Take every machine on {api.get(LATEST)['version']} back one version?", yes)
    _finish(api.post(f"{LATEST}/undo"), wait, output, goal="undone")


def _finish(rollout: dict[str, Any], wait: bool, output: Format, goal: str = "done") -> None:
    shown = None
    while wait and (rollout["state"] == "running" or rollout["yet_to_go_back"]):
        if shown != (progress := _progress(rollout)):
            say(shown := progress)
        time.sleep(POLL_S)
        rollout = get_patiently(LATEST)
    _show(rollout, output)
    if wait and rollout["state"] != goal:
        raise typer.Exit(1)


def _progress(rollout: dict[str, Any]) -> str:
    if rollout["yet_to_go_back"]:
        return f"  machines yet to go back, each in its next gap: {rollout['yet_to_go_back']}"
    awaited = (each for each in rollout["machines"] if each["stage"] not in ("proven", "skipped"))
    notes = (f"{each['name']}: {each['note']}" for each in awaited if each["note"])
    why = rollout["reason"] or next(notes, "")
    return plain(f"  wave {rollout['wave']}: {cell(rollout['counts'])}{why and f' ({why})'}")


def _show(rollout: dict[str, Any], output: Format) -> None:
    if output is Format.JSON:
        show_json(rollout)
        return
    scope = f" to {rollout['customer']}" if rollout["customer"] else ""
    reason = f": {rollout['reason']}" if rollout["reason"] else "."
    print(plain(f"The rollout of {rollout['version']}{scope} is {rollout['state']}{reason}"))
    if rollout["yet_to_go_back"]:
        print(_progress(rollout))
    machines = rollout["machines"]
    if len(machines) > MAX_ROWS:
        print(f"Machines: {cell(rollout['counts'])} (-o json lists them all)")
        machines = [each for each in machines if each["stage"] not in ("pending", "proven")]
    columns = ["name", "wave", "stage", "version", "note"]
    show_list(machines, columns, output, "No machine is waiting for it.")
