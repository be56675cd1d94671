from enum import StrEnum
from typing import Annotated, Any

import typer

from cli import api
from cli.api import customer_path, employee_path
from cli.arguments import CustomerName, EmployeeName, complete_employee, live
from cli.output import Format, Output, show_done, show_list, show_one
from cli.repo import RepositoryName

app = typer.Typer(no_args_is_help=True)


class Position(StrEnum):
    ON = "on"
    OFF = "off"


Switch = Annotated[Position, typer.Argument(metavar="on|off", case_sensitive=False)]


def _switch(path: str, position: Position) -> Any:
    return api.request("PUT", path, json={"on": position is Position.ON})


@app.command()
def grant(
    repository: RepositoryName,
    employees: Annotated[
        list[str], typer.Argument(metavar="EMPLOYEE...", autocompletion=complete_employee)
    ],
    push: Annotated[bool, typer.Option(help="Approve pushes.")] = True,
    merge: Annotated[
        bool, typer.Option(help="Approve merges, of pushes approved otherwise.")
    ] = False,
    output: Output = Format.TABLE,
) -> None:
    """Approve in advance what is not kept for a person, in one private repository."""
    body = {"repository": repository, "employees": employees, "pushes": push, "merges": merge}
    granted = api.post("/permissions", body)
    show_done(granted, output, f"Granted {granted['id']}; you answer for what it approves.")


@app.command("list")
def list_permissions(output: Output = Format.TABLE) -> None:
    """List standing permissions."""
    columns = ["id", "repository", "branch", "employees", "pushes", "merges", "granted_by"]
    show_list(api.get("/permissions"), columns, output, "No standing permissions.")


@app.command()
def revoke(
    permission_id: Annotated[
        str, typer.Argument(metavar="ID", autocompletion=live("/permissions", "id"))
    ],
    output: Output = Format.TABLE,
) -> None:
    """End a permission. Its unused approvals go to a person."""
    api.request("DELETE", f"/permissions/{api.segment(permission_id)}")
    show_done({"id": permission_id}, output, f"Revoked {permission_id}.")


@app.command()
def trust(customer: CustomerName, position: Switch, output: Output = Format.TABLE) -> None:
    """Let a customer's employees earn trust, which approves pushes and vetted sites."""
    switched = _switch(customer_path(customer, "trust"), position)
    show_done(switched, output, f"Trust is {position} for {customer}.")


@app.command()
def level(employee: EmployeeName, output: Output = Format.TABLE) -> None:
    """Show an employee's level of trust, and why it is no higher."""
    show_one(api.get(employee_path(employee, "trust")), output)


@app.command()
def hold(employee: EmployeeName, position: Switch, output: Output = Format.TABLE) -> None:
    """Keep an employee from being trusted, until 30 days after the hold is off."""
    show_one(_switch(employee_path(employee, "trust/hold"), position), output)


@app.command()
def people_only(position: Switch, output: Output = Format.TABLE) -> None:
    """Switch off leads, permissions and trust in the whole fleet."""
    who = "Only people decide." if position is Position.ON else "Others may decide again."
    show_done(_switch("/people-only", position), output, who)
