from typing import Annotated

import typer

from cli import api
from cli.arguments import CustomerFilter, EmployeeFilter, live
from cli.asking import Yes, confirm
from cli.output import Format, Output, show_done, show_list

app = typer.Typer(no_args_is_help=True)


@app.command("list")
def list_previews(
    customer: CustomerFilter = None, employee: EmployeeFilter = None, output: Output = Format.TABLE
) -> None:
    """List the sites that employees have published."""
    rows = api.get("/previews", customer=customer, employee=employee)
    columns = ["id", "customer", "employee", "url", "files", "expires_at"]
    show_list(rows, columns, output, "No previews.")


@app.command()
def delete(
    preview: Annotated[str, typer.Argument(metavar="ID", autocompletion=live("/previews", "id"))],
    yes: Yes = False,
    output: Output = Format.TABLE,
) -> None:
    """Take a preview down now."""
    confirm(f"Take the preview {preview} down?", yes)
    api.request("DELETE", f"/previews/{api.segment(preview)}")
    show_done({"id": preview}, output, "The preview is gone.")
