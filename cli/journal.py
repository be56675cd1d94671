from datetime import UTC, datetime
from typing import Annotated

import typer

from cli import api
from cli.arguments import CustomerFilter
from cli.output import Format, Output, show_list

app = typer.Typer()


@app.command()
def journal(
    text: Annotated[str | None, typer.Argument(help="Only entries that hold this.")] = None,
    customer: CustomerFilter = None,
    since: Annotated[datetime | None, typer.Option(help="In UTC.")] = None,
    limit: int = 50,
    verify: Annotated[
        bool, typer.Option("--verify", help="Check every chain instead. Exit 1 on tampering.")
    ] = False,
    output: Output = Format.TABLE,
) -> None:
    """Search the record of every act and decision, newest first."""
    if verify:
        chosen = {"customer": customer} if customer else {}
        chains = api.request("GET", "/journal/verify", params=chosen, timeout=None)
        rows = [chain | {"intact": not chain["faults"]} for chain in chains]
        show_list(rows, ["name", "intact", "faults"], output, "No chains.")
        raise typer.Exit(any(chain["faults"] for chain in chains))
    start = since and since.replace(tzinfo=UTC).isoformat()
    rows = api.get("/journal", text=text, customer=customer, since=start, limit=limit)
    show_list(rows, ["at", "actor", "action", "target", "details"], output, "No entries.")
