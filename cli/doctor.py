from pathlib import Path
from typing import Annotated, Any

import typer

from cli import api
from cli.contexts import current_context
from cli.output import Format, Output, plain, say, show_json

TIMEOUT_S = 300

app = typer.Typer()


def _examine_folder(folder: Path) -> list[dict[str, Any]]:
    from fleet.controller import Controller
    from fleet.doctor.examining import examine

    return [finding.model_dump(mode="json") for finding in examine(Controller(folder))]


def _ask_controller() -> Any:
    try:
        return api.request("GET", "/doctor", timeout=TIMEOUT_S)
    except api.Unreachable:
        if (socket := current_context().socket) is None:
            raise
    say(f"The controller does not answer, so its folder is checked: {socket.parent}")
    return _examine_folder(socket.parent)


@app.command()
def doctor(
    folder: Annotated[
        Path | None, typer.Option("--dir", help="Check this folder, without a running controller.")
    ] = None,
    output: Output = Format.TABLE,
) -> None:
    """Check every setting and provider, and say how to mend each. Exits 1 if a check fails."""
    findings = _examine_folder(folder) if folder else _ask_controller()
    if output is Format.JSON:
        show_json(findings)
    else:
        for finding in findings:
            print(plain(f"{finding['state']:8} {finding['name']}: {finding['detail']}"))
            if finding["mend"]:
                print(plain(f"{'':8} -> {finding['mend']}"))
    raise typer.Exit(1 if any(finding["state"] == "failed" for finding in findings) else 0)
