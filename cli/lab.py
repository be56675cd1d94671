"""fleet lab: the whole system on this machine."""

import os
import signal
from collections.abc import Mapping, Sequence
from enum import StrEnum
from ipaddress import IPv4Address
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer

from cli import lab_fault, lab_repo, lab_workspace
from cli.contexts import editing_contexts, overrides
from cli.output import Format, Output, show_json, show_list
from core.errors import Refusal
from core.policy.sites import normalise_entry
from lab import entering, lifecycle
from lab.client import LabClient
from lab.layout import CONTEXT_NAME, LabFolder
from lab.servers import Target, find_server

app = typer.Typer(help="Run the whole system on this machine.", no_args_is_help=True)
app.command()(lab_repo.repo)
app.add_typer(lab_fault.app, name="fault")
app.add_typer(lab_workspace.app, name="workspace")


class Variant(StrEnum):
    SLIM = "slim"
    FULL = "full"


class Victim(StrEnum):
    GATEWAY = "gateway"
    COMPUTER = "computer"
    SERVER = "server"
    CONTROLLER = "controller"


class LogSource(StrEnum):
    GATEWAY = "gateway"
    COMPUTER = "computer"
    SERVER = "server"
    CONTROLLER = "controller"
    LAB = "lab"
    DNS = "dns"
    SITES = "sites"


_NAME_HELP = "A gateway's customer, a computer's employee, or a server's name."
OptionalName = Annotated[str | None, typer.Argument(help=_NAME_HELP)]


@app.command()
def up(
    release_key: Annotated[
        Path | None, typer.Option(help="The public key that releases must be signed with.")
    ] = None,
    image: Annotated[
        Variant | None,
        typer.Option(case_sensitive=False, help="slim, or full with a desktop and npm."),
    ] = None,
) -> None:
    """Start the lab, unless it is running, and select the context "lab"."""
    if astray := [name for name in overrides() if os.environ[name] != CONTEXT_NAME]:
        raise Refusal(f"unset {' and '.join(astray)}, or commands for the lab would go elsewhere")
    lifecycle.up(LabFolder.current(), image, release_key)
    with editing_contexts() as contexts:
        contexts.selected = CONTEXT_NAME
    typer.echo("The lab is up. Try: fleet customer add acme")


@app.command()
def status(output: Output = Format.TABLE) -> None:
    """Show the lab's servers. Fails if the lab is not running."""
    state = LabClient.current().status()
    if output is Format.JSON:
        show_json(state)
        return
    typer.echo(
        f"The lab is up, on the {state['image']} image; its controller is {state['controller']}."
    )
    rows = [
        server | {key.removeprefix("fleet/"): value for key, value in server["labels"].items()}
        for server in state["servers"]
    ]
    columns = [
        "name",
        "kind",
        "customer",
        "employee",
        "status",
        "private_ips",
        "primary_ip",
        "floating_ips",
    ]
    show_list(rows, columns, output, "It has no servers yet.")


@app.command()
def down() -> None:
    """Remove the lab, with its machines and its controller's data."""
    lifecycle.down(LabFolder.current())
    with editing_contexts() as contexts:
        contexts.forget(CONTEXT_NAME)
    typer.echo("The lab is down.")


@app.command()
def dns(name: str, address: str) -> None:
    """Set a record in the lab's internet."""
    try:
        record = {"name": normalise_entry(name), "address": str(IPv4Address(address.strip()))}
    except ValueError:
        raise Refusal(f"{address!r} is not an IPv4 address such as 203.0.113.200") from None
    LabClient.current().request("POST", "/dns", record)
    typer.echo(f"{record['name']} is at {record['address']}")


@app.command(context_settings={"allow_interspersed_args": False})
def run(command: list[str]) -> None:
    """Run a program of this machine in the lab's internet.

    It may listen on 203.0.113.128 to .254, and ends with the lab at the latest.
    """
    lab = _running_lab()
    _become(entering.in_internet(lab.folder, command), entering.internet_environment(lab.folder))


@app.command()
def shell(
    target: Target,
    name: Annotated[str, typer.Argument(help=_NAME_HELP)],
    command: Annotated[list[str] | None, typer.Argument()] = None,
) -> None:
    """Open a root shell on a machine, or run a command as root. Needs no controller."""
    lab = _running_lab()
    server_id = _server(lab, target, name)["id"]
    _become(entering.on_machine(lab.folder, server_id, command or ["bash", "-l"]), os.environ)


@app.command()
def logs(
    source: LogSource,
    name: OptionalName = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Wait for more.")] = False,
    lines: Annotated[int, typer.Option("--lines", "-n", min=0, help="The last N lines.")] = 200,
    unit: Annotated[str | None, typer.Option("--unit", "-u", help="One systemd unit.")] = None,
) -> None:
    """Show a machine's journal, also when it is off, or one of the lab's own logs."""
    lab = LabClient.current()
    options = [f"--lines={lines}", *["--follow"] * follow]
    if source.name in Target.__members__:
        disk = lab.folder.server(_server(lab, source, name)["id"]) / "disk"
        options += [f"--unit={unit}"] if unit else []
        command = ["journalctl", "--no-pager", f"--directory={disk}/var/log/journal", *options]
    else:
        command = ["tail", *options, str(lab.folder.log(source))]
    _become(command, os.environ)


@app.command()
def kill(
    victim: Victim,
    name: OptionalName = None,
    hang: Annotated[bool, typer.Option(help="The cloud goes on calling it running.")] = False,
) -> None:
    """Cut a machine's power. The controller starts again by itself."""
    lab = _running_lab()
    if victim is Victim.CONTROLLER:
        lab.request("POST", "/controller/restart")
        typer.echo("Killed the controller; it has started again.")
    else:
        server = _server(lab, victim, name)["name"]
        lab.request("POST", "/cloud/lab/dead-servers", {"name": server, "hang": hang})
        typer.echo(f"Cut the power of {server}.")


def _running_lab() -> LabClient:
    lifecycle.require_root()
    lab = LabClient.current()
    lab.status()
    return lab


def _server(lab: LabClient, target: str, name: str | None) -> dict[str, Any]:
    if name is None:
        raise typer.BadParameter(f"say which {target}. {_NAME_HELP}")
    return find_server(lab.status()["servers"], Target(target), name)


def _become(command: Sequence[str], environment: Mapping[str, str]) -> NoReturn:
    """So that signals, streams and the exit status are the program's own."""
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execvpe(command[0], list(command), environment)
