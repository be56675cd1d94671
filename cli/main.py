"""The `fleet` command. A command's module is imported only when it is used."""

import importlib
import io
import sys
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperCommand, TyperGroup

from cli import contexts
from cli.output import say
from core.errors import Refusal

# Name: the typer apps that make it up, as `module` or `module:app`, and its line in the help.
COMMANDS = {
    "demo": ("demo", "Take a narrated tour in a lab of its own."),
    "status": ("overview:status_app", "See the fleet at a glance, trouble first."),
    "customer": ("customer", "Add, lock and delete customers."),
    "employee": ("employee offboarding", "Hire, pause and offboard AI employees."),
    "message": ("message", "Send an employee a message."),
    "session": ("session", "Run, follow and stop work sessions."),
    "exec": ("shell:exec_app", "Run a command on an employee's computer."),
    "ssh": ("shell:ssh_app", "Open a terminal on an employee's computer."),
    "screen": ("screen", "Watch an employee's desktop, or take it over."),
    "recording": ("screen:recording_app", "List and save recordings of work sessions."),
    "site": ("site", "Choose the sites that an employee may reach."),
    "gateway": ("gateway", "See and replace customers' gateways."),
    "routine": ("routine", "Give an employee recurring work."),
    "watcher": ("watcher", "Wake an employee when a command reports something."),
    "memory": ("memory", "Read and edit an employee's memory."),
    "skill": ("skill", "Read, give and remove skills."),
    "tool": ("tool", "See and switch an employee's tools."),
    "usage": ("usage", "See what was spent."),
    "monitor": ("monitor", "Watch sites and repositories for an employee."),
    "preview": ("preview", "See and delete static previews."),
    "request": ("request", "Decide what employees ask for."),
    "permission": ("permission", "Grant standing permissions."),
    "repo": ("repo", "Link GitHub repositories."),
    "scan": ("scan", "Look for secrets in files."),
    "release": ("release", "Build, sign and publish software."),
    "rollout": ("rollout", "Roll a release out in stages."),
    "image": ("image", "Build, upload and promote machine images."),
    "move": ("move", "Move an employee to a new computer."),
    "snapshot": ("snapshot", "Take and restore snapshots."),
    "event": ("event", "Read what the workspace is told."),
    "webhook": ("webhook", "Choose where events are delivered."),
    "operation": ("operation", "Follow and cancel long operations."),
    "journal": ("journal", "Search the record of every act."),
    "metrics": ("overview:metrics_app", "Print what /metrics serves."),
    "freeze": ("overview:freeze_app", "Halt all automation."),
    "unfreeze": ("overview:unfreeze_app", "Let automation go on."),
    "init": ("controller:init_app", "Make a controller's settings, keys and database."),
    "serve": ("controller:serve_app", "Run the controller."),
    "doctor": ("doctor", "Check every setting and provider."),
    "apply": ("apply", "Set up customers and employees from a file."),
    "backup": ("backup:backup_app", "Write an encrypted backup of the controller."),
    "restore": ("backup:restore_app", "Make a controller from a backup."),
    "context": ("context", "Choose the controller that commands go to."),
    "token": ("token", "Issue and revoke API tokens."),
    "secret": ("secret", "Set providers' keys."),
    "lab": ("lab", "Run the whole system on this machine."),
}


def load_command(name: str) -> Any:
    sources, summary = COMMANDS[name]
    apps: list[typer.Typer] = []
    for source in sources.split():
        module, _, attribute = source.partition(":")
        apps.append(getattr(importlib.import_module(f"cli.{module}"), attribute or "app"))
    first, *others = apps
    for other in others:
        first.add_typer(other)
    command = _as_command(first)
    command.name, command.help = name, command.help or summary
    _accept_yes(command)
    return command


def _as_command(app: typer.Typer) -> Any:
    app._add_completion, app.rich_markup_mode = False, None
    return typer.main.get_command(app)


_unasked = typer.Typer()


@_unasked.command()
def _yes(
    _: Annotated[bool, typer.Option("--yes", hidden=True, expose_value=False)] = False,
) -> None:
    """Only holds the option."""


def _accept_yes(command: Any) -> None:
    """A script need not know which commands ask. After a CMD, --yes would be that program's."""
    if isinstance(command, TyperGroup):
        for verb in command.commands.values():
            _accept_yes(verb)
    elif not {"yes", "command"} & {parameter.name for parameter in command.params}:
        command.params += _as_command(_unasked).params


class _Commands(TyperGroup):
    """Holds only names and summaries, until one is chosen."""

    def __init__(self, **options: Any) -> None:
        options["commands"] = {
            name: TyperCommand(name, help=summary) for name, (_, summary) in COMMANDS.items()
        }
        super().__init__(**options)

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if args[0] in COMMANDS:
            self.commands[args[0]] = load_command(args[0])
        return super().resolve_command(ctx, args)


app = typer.Typer(
    cls=_Commands,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"fleet {version('vezoft-fleet')}")
        raise typer.Exit


def _choose_context(name: str | None) -> None:
    """As a callback of the option, it also runs for shell completion."""
    contexts.Choice.by_flag = name


@app.callback()
def fleet(
    _context: Annotated[
        str | None,
        typer.Option(
            "--context",
            callback=_choose_context,
            autocompletion=contexts.context_names,
            help="The context to use, instead of the selected one.",
        ),
    ] = None,
    _: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """Run AI employees on machines of their own, behind allow-listing gateways."""


def _fail(status: int, message: str) -> NoReturn:
    say(f"fleet: {message}")
    sys.exit(status)


def main() -> None:
    # httpx would load its own command line, which takes a sixth of a short command's time.
    sys.modules["httpx._main"] = None  # type: ignore[assignment]
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        sys.exit(app(prog_name="fleet", standalone_mode=False))
    except Refusal as refusal:
        _fail(1, str(refusal))
    except OSError as error:
        _fail(1, f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except typer.Abort:
        _fail(1, "nothing was changed")
    except typer.TyperException as mistake:
        text, place = mistake.format_message(), getattr(mistake, "ctx", None)
        if text.startswith("Usage:"):  # a noun without a verb gets its help
            say(text)
            sys.exit(mistake.exit_code)
        command = place.command_path if place else "fleet"
        _fail(mistake.exit_code, f"{' '.join(text.split())}\nSee `{command} --help`.")
