from typing import Annotated

import typer

from cli import api
from cli.api import employee_path
from cli.arguments import CustomerFilter, EmployeeFilter, EmployeeName, live
from cli.output import Format, Output, show_done, show_list, show_one

app = typer.Typer(no_args_is_help=True)

MonitorId = Annotated[
    str,
    typer.Argument(
        metavar="ID",
        autocompletion=live("/monitors", "id"),
        help="As `fleet monitor list` shows it.",
    ),
]


@app.command()
def add(
    employee: EmployeeName,
    url: Annotated[str | None, typer.Argument(help="A public page.")] = None,
    expect: Annotated[str | None, typer.Option(help="Text that its first 8 KB must hold.")] = None,
    repo: Annotated[
        str | None, typer.Option(help="Instead, the checks of a linked OWNER/NAME.")
    ] = None,
    output: Output = Format.TABLE,
) -> None:
    """Watch a site every 2 minutes, or a repository every 5. A failure wakes the employee."""
    wanted = {"url": url, "expect": expect, "repository": repo}
    monitor = api.post(employee_path(employee, "monitors"), wanted)
    show_done(
        monitor, output, f"{monitor['employee']} covers {monitor['target']} ({monitor['id']})."
    )


@app.command("list")
def list_monitors(
    customer: CustomerFilter = None, employee: EmployeeFilter = None, output: Output = Format.TABLE
) -> None:
    """List monitors and how they stand."""
    rows = api.get("/monitors", customer=customer, employee=employee)
    columns = ["id", "customer", "employee", "target", "health", "checked_at", "detail"]
    show_list(rows, columns, output, "No monitors.")


@app.command()
def show(monitor: MonitorId, output: Output = Format.TABLE) -> None:
    """Show a monitor with its last 20 changes."""
    show_one(api.get(f"/monitors/{api.segment(monitor)}"), output)


@app.command()
def remove(monitor: MonitorId, output: Output = Format.TABLE) -> None:
    """Stop watching."""
    api.request("DELETE", f"/monitors/{api.segment(monitor)}")
    show_done({"id": monitor}, output, "Removed the monitor.")
