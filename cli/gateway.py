import typer

from cli import api
from cli.api import customer_path
from cli.arguments import CustomerName, Detach
from cli.output import Format, Output, show_done, show_json, show_list, show_one
from cli.waiting import see_through

app = typer.Typer(no_args_is_help=True)


def _path(customer: str) -> str:
    return customer_path(customer, "gateways")


@app.command("list")
def list_gateways(output: Output = Format.TABLE) -> None:
    """List gateways."""
    columns = ["customer", "duty", "connected", "public_address", "location", "version", "name"]
    show_list(api.get("/gateways"), columns, output, "No gateways; see `fleet customer add`.")


@app.command()
def show(customer: CustomerName, output: Output = Format.TABLE) -> None:
    """Show a customer's gateways."""
    found = api.get(_path(customer))
    if output is Format.JSON:
        show_json(found)
    else:
        gateways = {gateway["name"]: gateway for gateway in found.pop("gateways")}
        show_one(found | gateways, output)


@app.command()
def replace(customer: CustomerName, detach: Detach = False, output: Output = Format.TABLE) -> None:
    """Build a new gateway, move the addresses to it, then delete the old one."""
    operation = see_through(api.post(f"{_path(customer)}/replace"), detach, output)
    show_done(operation, output, "The new gateway is in charge.")


@app.command()
def failover(customer: CustomerName, detach: Detach = False, output: Output = Format.TABLE) -> None:
    """Let the standby take over. Open connections are cut."""
    operation = see_through(api.post(f"{_path(customer)}/failover"), detach, output)
    show_done(operation, output, "The standby is in charge.")
