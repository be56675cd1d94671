from typing import Annotated

import typer

from cli import api
from cli.api import customer_path, employee_path
from cli.arguments import CustomerName, EmployeeName, live
from cli.asking import Yes, confirm, read_secret
from cli.output import Format, Output, show_done, show_list

app = typer.Typer(no_args_is_help=True)

Group = Annotated[
    str,
    typer.Argument(
        metavar="GROUP",
        help="See `fleet tool list`.",
        autocompletion=live("/employees/{employee}/tool-groups"),
    ),
]
Server = Annotated[str, typer.Argument(metavar="SERVER", help="See `fleet tool servers`.")]


@app.command("list")
def list_groups(employee: EmployeeName, output: Output = Format.TABLE) -> None:
    """List the tool groups, and which of them are on."""
    show_list(api.get(employee_path(employee, "tool-groups")), ["name", "on"], output, "None.")


def _switch(employee: str, group: str, on: bool, output: Format) -> None:
    path = employee_path(employee, "tool-groups", api.segment(group))
    switched = api.request("PUT", path, json={"on": on})
    show_done(switched, output, f"The tool group {switched['name']} is {'on' if on else 'off'}.")


@app.command()
def on(employee: EmployeeName, group: Group, output: Output = Format.TABLE) -> None:
    """Switch a tool group on."""
    _switch(employee, group, True, output)


@app.command()
def off(employee: EmployeeName, group: Group, output: Output = Format.TABLE) -> None:
    """Switch a tool group off."""
    _switch(employee, group, False, output)


@app.command()
def servers(employee: EmployeeName, output: Output = Format.TABLE) -> None:
    """List the tool servers that the employee added, and those that were refused."""
    rows = api.get(employee_path(employee, "tool-servers"))
    rows = [row | {"tools": row["settings"].get("tools")} for row in rows]
    show_list(rows, ["name", "state", "at", "tools", "reason"], output, "No tool servers.")


@app.command()
def ban(employee: EmployeeName, server: Server, output: Output = Format.TABLE) -> None:
    """Turn a tool server off for good."""
    banned = api.post(employee_path(employee, "tool-servers", api.segment(server), "off"))
    show_done(banned, output, f"{banned['name']} is off from the next session on.")


@app.command()
def remove(
    employee: EmployeeName, server: Server, yes: Yes = False, output: Output = Format.TABLE
) -> None:
    """Remove a tool server, or its ban. The employee may add it again."""
    confirm(f"Remove the tool server {server}?", yes)
    removed = api.request("DELETE", employee_path(employee, "tool-servers", api.segment(server)))
    show_done(removed, output, f"Removed {removed['name']}.")


@app.command()
def connect(customer: CustomerName, url: str, output: Output = Format.TABLE) -> None:
    """Relay a workspace's MCP server to the customer's sessions. Its token is read from stdin."""
    body = {"url": url, "token": read_secret("The workspace's token").strip()}
    found = api.request("PUT", customer_path(customer, "workspace"), json=body)
    show_done(found, output, f"Connected. It offers: {', '.join(found['tools']) or 'no tools'}.")


@app.command()
def disconnect(customer: CustomerName, yes: Yes = False, output: Output = Format.TABLE) -> None:
    """Stop relaying a workspace's tools, and forget its token."""
    confirm(f"Disconnect the workspace of {customer}?", yes)
    gone = api.request("DELETE", customer_path(customer, "workspace"))
    show_done(gone, output, "Disconnected.")
