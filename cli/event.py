import json
import time
from collections.abc import Iterator
from typing import Annotated, Any

import typer

from cli import api
from cli.arguments import CustomerFilter, EmployeeFilter
from cli.output import Format, Output, cell, say, show_list
from cli.waiting import LONG_POLL_S

app = typer.Typer(no_args_is_help=True)

COLUMNS = ["cursor", "timestamp", "customer", "employee", "type", "data"]
RETRY_S = 1

Types = Annotated[list[str] | None, typer.Option("--type", help="Only this type; repeatable.")]
After = Annotated[int | None, typer.Option(help="Start after this cursor; 0 is the oldest kept.")]


@app.command("list")
def list_events(
    customer: CustomerFilter = None,
    employee: EmployeeFilter = None,
    types: Types = None,
    after: After = None,
    limit: Annotated[int, typer.Option("--limit", "-n", help="At most so many.")] = 50,
    output: Output = Format.TABLE,
) -> None:
    """Show the newest events, or those after a cursor."""
    query = {"customer": customer, "employee": employee, "type": types}
    page = api.get("/events", after=after, limit=limit, **query)
    show_list(page["events"], COLUMNS, output, "No events.")


@app.command()
def follow(
    customer: CustomerFilter = None,
    employee: EmployeeFilter = None,
    types: Types = None,
    after: After = None,
    output: Output = Format.TABLE,
) -> None:
    """Print events as they happen, one a line. It goes on after a restart of the controller."""
    for event in _events(after, customer=customer, employee=employee, type=types):
        line = "  ".join(cell(event[column]) for column in COLUMNS)
        print(json.dumps(event) if output is Format.JSON else line, flush=True)


@app.command("types")
def list_types(output: Output = Format.TABLE) -> None:
    """List the types of event. The JSON form has each one's schema."""
    show_list(api.get("/events/types"), ["name", "description"], output, "No types.")


def _events(after: int | None, **query: Any) -> Iterator[dict[str, Any]]:
    present = api.get("/events", limit=1, **query)["cursor"]
    cursor, reachable = present if after is None else after, True
    while True:
        try:
            page = api.get("/events", after=cursor, wait_s=LONG_POLL_S, **query)
        except api.Unreachable:
            if reachable:
                say("The controller cannot be reached; waiting for it.")
            reachable = False
            time.sleep(RETRY_S)
        else:
            yield from page["events"]
            cursor, reachable = page["cursor"], True
