from typing import Annotated, Any

import typer

from cli import api
from cli.api import customer_path
from cli.arguments import CustomerName
from cli.asking import Yes, confirm
from cli.output import Format, Output, show_done, show_list, show_one

app = typer.Typer(no_args_is_help=True)


def _path(customer: str) -> str:
    return customer_path(customer, "webhook")


def _with_secret(sentence: str, webhook: dict[str, Any]) -> str:
    secret = webhook["secret"]
    return f"{sentence} Its signing secret, shown only now:\n{secret}" if secret else sentence


@app.command("set")
def set_webhook(
    customer: CustomerName,
    url: str,
    after: Annotated[
        int | None, typer.Option(help="Deliver from this cursor, to repeat events or to skip some.")
    ] = None,
    output: Output = Format.TABLE,
) -> None:
    """Send a customer's events to an HTTPS address."""
    webhook = api.request("PUT", _path(customer), json={"url": url, "after": after})
    sentence = f"{webhook['name']}'s events go to {webhook['origin']}."
    show_done(webhook, output, _with_secret(sentence, webhook))


@app.command("list")
def list_webhooks(output: Output = Format.TABLE) -> None:
    """List the customers' webhooks, and how far behind each is."""
    columns = ["name", "origin", "cursor", "waiting", "failures", "last_error", "retry_at"]
    show_list(api.get("/webhooks"), columns, output, "No webhooks.")


@app.command()
def show(customer: CustomerName, output: Output = Format.TABLE) -> None:
    """Show how a webhook is doing."""
    webhook = api.get(_path(customer))
    del webhook["secret"]
    show_one(webhook, output)


@app.command()
def rotate(customer: CustomerName, output: Output = Format.TABLE) -> None:
    """Make a new signing secret. The former one signs too, for 24 hours."""
    webhook = api.post(f"{_path(customer)}/rotate")
    show_done(webhook, output, _with_secret("Rotated the webhook's secret.", webhook))


@app.command()
def retry(customer: CustomerName, output: Output = Format.TABLE) -> None:
    """Try a failing webhook now."""
    webhook = api.post(f"{_path(customer)}/retry")
    show_done(webhook, output, f"Trying again; events waiting: {webhook['waiting']}.")


@app.command()
def remove(customer: CustomerName, yes: Yes = False, output: Output = Format.TABLE) -> None:
    """Stop delivering a customer's events. They can still be read with `fleet event`."""
    confirm(f"Remove {customer}'s webhook and forget its secret?", yes)
    api.request("DELETE", _path(customer))
    show_done({"name": customer}, output, "Removed the webhook.")
