"""The commands about the fleet as a whole."""

import time
from typing import Annotated, Any

import typer

from cli import api
from cli.output import Format, Output, cell, plain, say, show_json

status_app = typer.Typer()
metrics_app = typer.Typer()
freeze_app = typer.Typer()
unfreeze_app = typer.Typer()

WATCH_INTERVAL_S = 2
LINES_SHOWN = 15


def _some(lines: list[str]) -> list[str]:
    more = [f"and {len(lines) - LINES_SHOWN} more (see -o json)"] if lines[LINES_SHOWN:] else []
    return [f"  {plain(line)}" for line in lines[:LINES_SHOWN] + more]


def _describe(status: dict[str, Any]) -> str:
    operations = [f"{o['kind']} {o['target']}: {o['progress']}" for o in status["operations"]]
    staff = [f"{count} {state}" for state, count in status["employees"].items()]
    return "\n".join(
        [
            "Trouble:" if status["troubles"] else "No trouble.",
            *_some(status["troubles"]),
            "",
            f"Customers:  {status['customers']}",
            f"Employees:  {cell(staff)}",
            f"Machines:   {status['machines_connected']} of {status['machines']} connected",
            f"Hetzner:    requests left: {cell(status['cloud_requests_left'])}",
            f"Operations: {len(operations)} under way",
            *_some(operations),
        ]
    )


@status_app.command()
def status(
    watch: Annotated[bool, typer.Option("--watch", help="Keep it up to date.")] = False,
    output: Output = Format.TABLE,
) -> None:
    """See the fleet at a glance, trouble first."""
    if output is Format.JSON:
        if watch:
            raise typer.BadParameter("give --watch or -o json, not both")
        show_json(api.get("/status"))
        return
    if not watch:
        print(_describe(api.get("/status")))
        return
    from rich.live import Live
    from rich.text import Text

    with Live(auto_refresh=False) as screen:
        while True:
            try:
                text = _describe(api.get("/status"))
            except api.Unreachable as error:
                text = plain(str(error), lines=True)
            screen.update(Text(text), refresh=True)
            time.sleep(WATCH_INTERVAL_S)


@metrics_app.command()
def metrics() -> None:
    """Print what /metrics serves."""
    with api.stream("GET", "/metrics") as response:
        print(response.read().decode(), end="")


@freeze_app.command()
def freeze() -> None:
    """Halt healing, sweeps, rollouts, routines and moves. Commands that you give still work."""
    api.post("/freeze")
    say("Automation is frozen.")


@unfreeze_app.command()
def unfreeze() -> None:
    """Let automation go on."""
    api.post("/unfreeze")
    say("Automation is running.")
