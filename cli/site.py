from typing import Annotated

import typer

from cli import api
from cli.api import employee_path
from cli.arguments import EmployeeName, live
from cli.output import Format, Output, say, show_done, show_json, show_list

app = typer.Typer(no_args_is_help=True)

Names = Annotated[
    list[str], typer.Argument(metavar="NAME...", help="example.com, *.example.com, or a URL.")
]
Listed = Annotated[
    list[str], typer.Argument(metavar="NAME...", autocompletion=live("/employees/{employee}/sites"))
]


@app.command()
def allow(employee: EmployeeName, names: Names, output: Output = Format.TABLE) -> None:
    """Open sites to an employee. Returns once the gateway enforces it."""
    allowed = api.post(employee_path(employee, "sites/allow"), {"sites": names})
    show_done(allowed, output, f"Allowed {', '.join(allowed['sites'])}.")


@app.command()
def remove(employee: EmployeeName, names: Listed, output: Output = Format.TABLE) -> None:
    """Close sites, open connections included. Returns once the gateway enforces it."""
    removal = api.post(employee_path(employee, "sites/remove"), {"sites": names})
    show_done(removal, output, f"Removed {', '.join(removal['removed'])}.")
    for site in removal["still_listed"]:
        say(f"It is still reachable: {site['name']} is listed as {site['source']}.")


@app.command("list")
def list_sites(employee: EmployeeName, output: Output = Format.TABLE) -> None:
    """List an employee's sites, and why each is there."""
    rows = api.get(employee_path(employee, "sites"))
    show_list(rows, ["name", "source", "daemon_only"], output, "No sites.")


@app.command()
def check(employee: EmployeeName, name: str, output: Output = Format.TABLE) -> None:
    """Say whether the employee may reach a name, and which rule decides. Exit 1 if it may not."""
    verdict = api.get(employee_path(employee, "sites/check"), name=name)
    outcome = "allowed" if verdict["allowed"] else "refused"
    show_done(verdict, output, f"{verdict['name']} is {outcome}: {verdict['why']}")
    raise typer.Exit(0 if verdict["allowed"] else 1)


@app.command()
def traffic(
    employee: EmployeeName,
    days: Annotated[int, typer.Option(help="How many UTC days, with today.")] = 2,
    output: Output = Format.TABLE,
) -> None:
    """Show the sites that an employee used, and what it was refused and why."""
    found = api.get(employee_path(employee, "traffic"), days=days)
    if output is Format.JSON:
        show_json(found)
        return
    for row in (*found["used"], *found["refused"]):
        row["name"] = row["name"] or "(unnamed, or too many)"
    used = ["day", "name", "connections", "bytes_sent", "bytes_received"]
    show_list(found["used"], used, output, "No connections.")
    print()
    refused = [row | {"refused": row["name"]} for row in found["refused"]]
    show_list(refused, ["day", "refused", "attempt", "count", "why"], output, "No refusals.")
