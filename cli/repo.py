from typing import Annotated

import typer

from cli import api
from cli.api import employee_path
from cli.arguments import EmployeeName, OptionalEmployee
from cli.asking import Yes, confirm
from cli.output import Format, Output, show_done, show_list
from core.policy.push import normalise_repository

app = typer.Typer(no_args_is_help=True)

RepositoryName = Annotated[str, typer.Argument(metavar="OWNER/NAME", help="Or its address.")]


@app.command()
def link(
    employee: EmployeeName,
    repository: RepositoryName,
    client: Annotated[
        bool | None, typer.Option(help="It is a client's, so a person decides everything.")
    ] = None,
    person_always: Annotated[
        bool | None, typer.Option(help="A person always decides in this repository.")
    ] = None,
    output: Output = Format.TABLE,
) -> None:
    """Let an employee clone a repository and ask to push. Link again to change its marks."""
    body = {"repository": repository, "client": client, "person_always": person_always}
    linked = api.post(employee_path(employee, "repositories"), body)
    show_done(linked, output, f"{employee} can now: git clone https://github.com/{linked['name']}")


@app.command()
def unlink(
    employee: EmployeeName, repository: RepositoryName, output: Output = Format.TABLE
) -> None:
    """End an employee's access to a repository, and its open requests there."""
    name = normalise_repository(repository)
    api.request("DELETE", employee_path(employee, "repositories", name))
    show_done({"name": name}, output, f"Unlinked {name} from {employee}.")


@app.command("list")
def list_repositories(
    employee: OptionalEmployee = None,
    output: Output = Format.TABLE,
) -> None:
    """List linked repositories."""
    columns = ["name", "customer", "employees", "private", "client", "person_always"]
    show_list(api.get("/repositories", employee=employee), columns, output, "No repositories.")


@app.command("open")
def open_github(employee: EmployeeName, yes: Yes = False, output: Output = Format.TABLE) -> None:
    """Open GitHub to the employee itself, not just to its daemon. This gets round approvals."""
    path = employee_path(employee, "github")
    confirm(f"{api.get(path)['opening_allows']}\nOpen GitHub to {employee}?", yes)
    access = api.request("PUT", path, json={"open": True})
    show_done(access, output, f"GitHub is open to {employee}. {access['opening_allows']}")


@app.command("close")
def close_github(employee: EmployeeName, output: Output = Format.TABLE) -> None:
    """Keep GitHub for the daemon alone again."""
    access = api.request("PUT", employee_path(employee, "github"), json={"open": False})
    show_done(access, output, f"GitHub is closed to {employee}.")
