from pathlib import Path
from typing import Annotated

import typer

from cli import api
from cli.api import employee_path, given
from cli.arguments import EmployeeName
from cli.asking import read_text
from cli.output import Format, Output, say, show_done
from cli.waiting import poll
from core.errors import Refusal

app = typer.Typer()


@app.command()
def message(
    employee: EmployeeName,
    text: Annotated[str, typer.Argument(help="The message; - reads it from standard input.")],
    wait: Annotated[bool, typer.Option("--wait", help="Wait for the reply, and print it.")] = False,
    conversation: Annotated[str | None, typer.Option(help="[default: your own]")] = None,
    output: Output = Format.TABLE,
) -> None:
    """Send an employee a message. It wakes the employee at any hour."""
    body = given(text=read_text(Path(text)) if text == "-" else text, conversation=conversation)
    sent = api.post(employee_path(employee, "messages"), body)
    if sent["waiting_because"]:
        say(f"The message waits: {sent['waiting_because']}.")
    if not wait:
        return show_done(sent, output, f"Sent; `fleet session chat {employee}` shows the reply.")
    while sent["state"] in ("waiting", "in_session"):
        sent = poll(employee_path(employee, "messages", str(sent["id"])))
    if sent["state"] == "set_aside":
        raise Refusal("the controller was restored from a backup meanwhile; send the message again")
    if sent["state"] == "stalled":
        raise Refusal(
            f"no reply came; `fleet session show {sent['session_id']}` says why\n"
            "The message is kept, and is handed over again with your next one."
        )
    return show_done(sent, output, sent["reply"])
