from typing import Annotated

import typer

from cli import api
from cli.api import customer_path
from cli.arguments import CustomerName, Detach
from cli.asking import Yes, confirm
from cli.output import Format, Output, show_done, show_list, show_one
from cli.waiting import see_through

app = typer.Typer(no_args_is_help=True)

STANDBY_HELP = "Keep a second gateway in another location, ready to take over."
TIME_ZONE_HELP = "Where the customer's day begins, such as Europe/Sofia."


@app.command()
def add(
    name: str,
    standby: Annotated[bool, typer.Option("--standby", help=STANDBY_HELP)] = False,
    time_zone: Annotated[str, typer.Option(help=TIME_ZONE_HELP)] = "UTC",
    project: Annotated[
        str | None, typer.Option(help="One of `cloud.projects`. [default: the emptiest]")
    ] = None,
    detach: Detach = False,
    output: Output = Format.TABLE,
) -> None:
    """Give a new customer a network, a gateway and a public address."""
    body = {"name": name, "standby": standby, "time_zone": time_zone, "project": project}
    operation = see_through(api.post("/customers", body), detach, output)
    added = api.get(customer_path(operation["target"]))
    show_done(
        added, output, f"Added {added['name']}; its public address is {added['public_address']}."
    )


@app.command("list")
def list_customers(output: Output = Format.TABLE) -> None:
    """List customers."""
    columns = ["name", "state", "locked", "employees", "public_address", "network", "standby"]
    show_list(api.get("/customers"), columns, output, "No customers; see `fleet customer add`.")


@app.command()
def show(name: CustomerName, output: Output = Format.TABLE) -> None:
    """Show one customer."""
    show_one(api.get(customer_path(name)), output)


@app.command("set")
def set_customer(
    name: CustomerName,
    standby: Annotated[bool | None, typer.Option(help=STANDBY_HELP)] = None,
    time_zone: Annotated[str | None, typer.Option(help=TIME_ZONE_HELP)] = None,
    output: Output = Format.TABLE,
) -> None:
    """Change a customer's standby or time zone."""
    body = {"standby": standby, "time_zone": time_zone}
    show_one(api.request("PATCH", customer_path(name), json=body), output)


@app.command()
def lock(name: CustomerName, output: Output = Format.TABLE) -> None:
    """Suspend all of a customer's employees."""
    locked = api.post(customer_path(name, "lock"))
    show_done(locked, output, f"Locked {locked['name']}.")


@app.command()
def unlock(name: CustomerName, output: Output = Format.TABLE) -> None:
    """Lift the lock. Employees that were paused or suspended by themselves stay so."""
    unlocked = api.post(customer_path(name, "unlock"))
    show_done(unlocked, output, f"Unlocked {unlocked['name']}.")


@app.command()
def delete(
    name: CustomerName, yes: Yes = False, detach: Detach = False, output: Output = Format.TABLE
) -> None:
    """Delete a customer, with its employees, their work, its address and every record."""
    found = api.get(customer_path(name))
    confirm(
        f"Delete {found['name']}, its {found['employees']} employees and all their work, for good?",
        yes,
    )
    operation = see_through(api.request("DELETE", customer_path(found["id"])), detach, output)
    show_done(operation, output, f"Deleted {found['name']}.")
