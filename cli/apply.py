from pathlib import Path
from typing import Annotated, Any

import typer

from cli import api
from cli.asking import Yes, confirm
from cli.output import Format, Output, say, show_list
from cli.waiting import follow
from core.errors import Refusal

TIMEOUT_S = 900

app = typer.Typer()


@app.command()
def apply(
    file: Annotated[Path, typer.Argument(help="A TOML file.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show the plan.")] = False,
    prune: Annotated[
        bool, typer.Option("--prune", help="Remove its employees' other sites and routines.")
    ] = False,
    yes: Yes = False,
    output: Output = Format.TABLE,
) -> None:
    """Set up customers, employees, sites and routines from a file. It is safe to repeat."""
    from fleet.toml_file import TomlFile

    toml = TomlFile.read(file)

    def send(dry_run: bool) -> Any:
        body = {"name": toml.name, "text": toml.text, "prune": prune, "dry_run": dry_run}
        return api.request("POST", "/apply", json=body, timeout=TIMEOUT_S)

    plan = send(dry_run=True)["changes"]
    actions = [change["action"] for change in plan if change["action"] != "keep"]
    if plan or output is Format.JSON:
        show_list(plan, ["action", "kind", "name", "detail"], output, "")
    if dry_run:
        return say(f"{len(actions)} change(s) would be made.")
    if removals := actions.count("remove"):
        confirm(f"Remove {removals} site(s) or routine(s)?", yes)
    finished = False
    while not finished:
        applied = send(dry_run=False)
        _await_all(applied["operations"])
        finished = applied["finished"]
        if not (finished or applied["operations"]):
            raise Refusal("a customer is not ready, and nothing is under way; see `fleet status`")
    return say(f"Made {len(actions)} change(s)." if actions else "Nothing to change.")


def _await_all(operations: list[dict[str, Any]]) -> None:
    failures = []
    for operation in operations:
        say(f"{operation['kind']} {operation['target']}")
        try:
            follow(operation)
        except api.Unreachable:
            raise
        except Refusal as failure:
            failures.append(failure)
    if failures:
        raise Refusal(f"{failures[0]}\n{len(failures)} failed; apply the file again to go on.")
