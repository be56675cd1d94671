"""The verbs of `fleet employee` that take a computer away, or bring one back."""

import typer

from cli import api
from cli.api import employee_path
from cli.arguments import Detach, EmployeeName
from cli.asking import Yes, confirm
from cli.output import Format, Output, show_done, show_list
from cli.waiting import see_through
from core.errors import Refusal

app = typer.Typer()


def _run(name: str, verb: str, detach: bool, output: Format, outcome: str) -> None:
    operation = see_through(api.post(employee_path(name, verb)), detach, output)
    show_done(api.get(employee_path(name)), output, f"{operation['target']} {outcome}")


@app.command()
def offboard(
    name: EmployeeName, yes: Yes = False, detach: Detach = False, output: Output = Format.TABLE
) -> None:
    """Write its handover, revoke its keys, snapshot its disk and delete its computer."""
    confirm(f"Offboard {name} and delete its computer?", yes)
    outcome = "is offboarded. For 30 days, `fleet employee restore` brings it back."
    _run(name, "offboard", detach, output, outcome)


@app.command()
def restore(name: EmployeeName, detach: Detach = False, output: Output = Format.TABLE) -> None:
    """Bring an offboarded employee back as it was, with the messages that came meanwhile."""
    _run(name, "restore", detach, output, "is back.")


@app.command()
def quarantine(
    name: EmployeeName, yes: Yes = False, detach: Detach = False, output: Output = Format.TABLE
) -> None:
    """Cut off a computer that may be compromised, keep its disk, and build a clean one."""
    confirm(f"Replace {name}'s computer by a clean one, with an empty work folder?", yes)
    outcome = "has a clean computer. Its memory and skills wait for `fleet memory review`."
    _run(name, "quarantine", detach, output, outcome)


@app.command()
def restart(name: EmployeeName, detach: Detach = False, output: Output = Format.TABLE) -> None:
    """Turn its computer off and on again. If that does not help, try `fleet move`."""
    _run(name, "restart", detach, output, "has been restarted, and its computer answers.")


@app.command()
def handovers(output: Output = Format.TABLE) -> None:
    """List what offboarded employees left; `hire --continue-from` takes one over."""
    columns = ["customer", "name", "role", "written_at", "expires_at", "continued"]
    show_list(api.get("/handovers"), columns, output, "No handovers.")


@app.command()
def handover(name: EmployeeName, output: Output = Format.TABLE) -> None:
    """Print an offboarded employee's handover."""
    found = api.get("/handovers", name=name)
    if not found:
        raise Refusal(f"there is no handover from {name[:60]!r}; see `fleet employee handovers`")
    if len({each["customer"] for each in found}) > 1:
        raise Refusal(f"several customers have a handover from {name}; say customer/name")
    show_done(found[0], output, found[0]["text"].rstrip())
