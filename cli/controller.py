"""The commands that run on the controller's own host."""

import getpass
import os
from pathlib import Path
from typing import Annotated

import typer

from cli.contexts import UNIX, Context, editing_contexts
from cli.output import say
from core.home import fleet_home

init_app = typer.Typer()
serve_app = typer.Typer()

Folder = Annotated[
    Path | None,
    typer.Option("--dir", help="The controller's folder. [default: FLEET_HOME/controller]"),
]


def controller_folder(given: Path | None) -> Path:
    return (given or fleet_home() / "controller").resolve()


def local_actor() -> str:
    return f"operator:{getpass.getuser()}"


@init_app.command()
def init(
    url: Annotated[
        str | None, typer.Option(help="https://NAME, at which machines reach this host.")
    ] = None,
    folder: Folder = None,
    settings: Annotated[Path | None, typer.Option(help="A TOML file to start from.")] = None,
    release_key: Annotated[
        list[Path] | None, typer.Option(help="A public key whose releases machines install.")
    ] = None,
    context: Annotated[str, typer.Option(help="The name of the new context.")] = "local",
) -> None:
    """Make a controller's settings, keys and database, and select it.

    Providers' secrets, such as HCLOUD_TOKEN, are taken from the environment.
    """
    from fleet.initialise import initialise
    from fleet.serve import SOCKET_FILE
    from fleet.toml_file import TomlFile
    from updater.keyfiles import read_public_key

    folder = controller_folder(folder)
    given = TomlFile.read(settings) if settings else TomlFile("--url", "", {})
    keys = [str(read_public_key(path)) for path in release_key or ()]
    socket = f"{UNIX}{folder / SOCKET_FILE}"
    with editing_contexts() as contexts:
        contexts.require_free(context, socket)
        token = initialise(folder, given, url, keys, os.environ, getpass.getuser())
        contexts.select_new(context, Context(socket, token))
    say(f"Made {folder}, and selected the context {context}.")
    if not os.environ.get("HCLOUD_TOKEN"):
        say("HCLOUD_TOKEN was not set: give it later with `fleet secret set HCLOUD_TOKEN`.")
    say(f"Next: fleet serve --dir {folder}")


@serve_app.command()
def serve(folder: Folder = None) -> None:
    """Run the controller until it is stopped. Unfinished operations resume at the next start."""
    from fleet.serve import serve

    serve(controller_folder(folder))
