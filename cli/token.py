from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from cli import api
from cli.arguments import complete_customer, live
from cli.asking import Yes, confirm
from cli.output import Format, Output, say, show_done, show_list

app = typer.Typer(no_args_is_help=True)


class Scope(StrEnum):
    OPERATOR = "operator"
    WORKSPACE = "workspace"
    PERSON = "person"
    READ_ONLY = "read-only"


@app.command()
def create(
    name: Annotated[str, typer.Argument(help="Who will hold it.")],
    scope: Annotated[Scope, typer.Option(case_sensitive=False)] = Scope.READ_ONLY,
    customer: Annotated[
        str | None,
        typer.Option(help="The one customer that it may see.", autocompletion=complete_customer),
    ] = None,
    days: Annotated[int, typer.Option(help="How long it lasts.")] = 365,
    output: Output = Format.TABLE,
) -> None:
    """Issue a token. It is shown only this once."""
    issued = api.post("/tokens", {"name": name, "scope": scope, "customer": customer, "days": days})
    say(f"Token {issued['id']} ({scope}) lasts until {issued['expires_at'][:10]}.")
    show_done(issued, output, issued["token"])


@app.command("list")
def list_tokens(output: Output = Format.TABLE) -> None:
    """List tokens."""
    columns = ["id", "name", "scope", "customer", "expires_at", "revoked_at", "confirmed"]
    show_list(api.get("/tokens"), columns, output, "No tokens.")


@app.command()
def revoke(
    token_id: Annotated[str, typer.Argument(metavar="ID", autocompletion=live("/tokens", "id"))],
    yes: Yes = False,
    output: Output = Format.TABLE,
) -> None:
    """Make a token stop working."""
    confirm(f"Revoke token {token_id}?", yes)
    revoked = api.request("DELETE", f"/tokens/{api.segment(token_id)}")
    show_done(revoked, output, f"Revoked {revoked['name']}'s token.")


@app.command("confirm")
def confirm_tokens(token_ids: Annotated[list[str], typer.Argument(metavar="ID...")]) -> None:
    """After a restore: let tokens work again that you know were not revoked since the backup."""
    for token_id in token_ids:
        token = api.post(f"/tokens/{api.segment(token_id)}/confirm")
        say(f"Confirmed {token['name']}'s token.")


@app.command()
def recover(
    folder: Annotated[Path | None, typer.Option("--dir", help="The controller's folder.")] = None,
) -> None:
    """On the controller's host: print a new operator token, when all are lost or expired."""
    from cli.controller import controller_folder, local_actor
    from fleet.access import tables
    from fleet.access.tokens import issue_token
    from fleet.controller import Controller
    from fleet.journal.chain import record

    with Controller(controller_folder(folder)).write() as db:
        token, text = issue_token(db, local_actor().partition(":")[2], tables.Scope.OPERATOR)
        record(db, local_actor(), "token.recover", None, token.id)
    print(text)
