"""fleet lab workspace: acting as the people who use a customer's workspace."""

from typing import Annotated, Any

import typer

from cli import api
from cli.api import customer_path, employee_path
from cli.arguments import CustomerName, EmployeeName
from cli.contexts import Choice
from cli.output import Format, Output, show_done, show_one
from lab.client import LabClient
from lab.layout import CONTEXT_NAME, CONTROLLER_HOST

app = typer.Typer(help="Use the lab's small workspace.", no_args_is_help=True)


@app.callback()
def _use_the_labs_controller() -> None:
    # `connect` would otherwise give the lab a token of whichever fleet is selected.
    Choice.by_flag = CONTEXT_NAME


def _workspace(method: str, path: str, body: object = None) -> Any:
    return LabClient.current().request(method, f"/services/workspace/{path}", body)


def _own_name(customer: str) -> str:
    return str(api.get(customer_path(customer))["name"])


@app.command()
def connect(customer: CustomerName) -> None:
    """Give the workspace a token; it subscribes to events, and its tools reach the employees."""
    authority = (LabClient.current().folder.controller / "ca.pem").read_text()
    name = _own_name(customer)
    token = api.post("/tokens", {"name": "lab-workspace", "scope": "workspace", "customer": name})
    fleet = {"url": f"https://{CONTROLLER_HOST}", "ca": authority, "token": token["token"]}
    api.request("PUT", f"/customers/{name}/workspace", json=_workspace("PUT", name, fleet))
    typer.echo(f"{name}'s workspace gets its events and serves its tools.")


@app.command()
def task(
    employee: EmployeeName,
    title: str,
    details: Annotated[str, typer.Option(help="What only the `get_task` tool tells.")] = "",
    urgent: bool = False,
    output: Output = Format.TABLE,
) -> None:
    """Assign a task. The workspace sends the employee an event."""
    found = api.get(employee_path(employee))
    wanted = {"employee": found["name"], "title": title, "details": details, "urgent": urgent}
    made = _workspace("POST", f"{found['customer']}/tasks", wanted)
    show_done(made, output, f"Assigned task {made['number']} to {found['name']}.")


@app.command()
def say(employee: EmployeeName, text: str) -> None:
    """Send a message from the workspace. The reply comes to it as an event."""
    found = api.get(employee_path(employee))
    _workspace("POST", f"{found['customer']}/messages", {"employee": found["name"], "text": text})
    typer.echo("Sent.")


@app.command()
def show(customer: CustomerName, output: Output = Format.TABLE) -> None:
    """Show the workspace's tasks, its outbox and the events that it has received."""
    show_one(_workspace("GET", _own_name(customer)), output)
