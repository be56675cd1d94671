from pathlib import Path
from typing import Annotated

import typer

from cli import api
from cli.output import Format, Output, read_secret, say, show_list

app = typer.Typer(no_args_is_help=True)


@app.command("set")
def set_secret(
    name: str,
    folder: Annotated[
        Path | None,
        typer.Option("--dir", help="Write to this controller's folder, not through its API."),
    ] = None,
) -> None:
    """Set or replace a provider's secret, read from standard input. It applies at once."""
    value = read_secret(name)
    if folder is None:
        name = api.request("PUT", f"/secrets/{api.segment(name)}", json={"value": value})["name"]
    else:
        from cli.controller import local_actor
        from fleet.access.secrets import set_secret
        from fleet.controller import Controller

        with Controller(folder).write() as db:
            name = set_secret(db, local_actor(), name, value)
    say(f"{name} is set.")


@app.command("list")
def list_secrets(output: Output = Format.TABLE) -> None:
    """List the secrets that the controller can use. Values are never shown."""
    show_list(api.get("/secrets"), ["name", "set", "purpose"], output, "No secrets.")
