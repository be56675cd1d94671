from pathlib import Path
from typing import Annotated

import typer

from cli import api
from cli.arguments import live
from cli.asking import read_secret
from cli.controller import Folder, controller_folder, local_actor
from cli.output import Format, Output, say, show_list

app = typer.Typer(no_args_is_help=True)


@app.command("set")
def set_secret(
    name: Annotated[str, typer.Argument(autocompletion=live("/secrets"))],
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
        from fleet.access.secrets import set_secret
        from fleet.controller import Controller

        with Controller(folder).write() as db:
            name = set_secret(db, local_actor(), name, value)
    say(f"{name} is set.")


@app.command("list")
def list_secrets(output: Output = Format.TABLE) -> None:
    """List the secrets that the controller can use. Values are never shown."""
    show_list(api.get("/secrets"), ["name", "set", "purpose"], output, "No secrets.")


@app.command()
def rotate_master_key(folder: Folder = None) -> None:
    """On the controller's host: replace master.key. The controller may keep running."""
    from fleet.access.vault import MASTER_KEY_FILE
    from fleet.controller import Controller
    from fleet.journal.chain import record

    controller = Controller(controller_folder(folder))
    controller.vault.rotate_master_key()
    with controller.write() as db:
        record(db, local_actor(), "secret.rotate-master-key", None, "fleet")
    say(f"Replaced {controller.folder / MASTER_KEY_FILE}; copy it to any standby controller.")
