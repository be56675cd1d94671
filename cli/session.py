import codecs
import sys
from base64 import urlsafe_b64decode
from collections import defaultdict
from typing import Annotated

import typer

from cli import api
from cli.api import employee_path, given
from cli.arguments import Detach, EmployeeName, OptionalEmployee, complete_employee
from cli.output import Format, Output, cell, plain, say, show_done, show_json, show_list, show_one
from cli.waiting import poll
from core.errors import Refusal

STOP_TIMEOUT_S = 30

app = typer.Typer(no_args_is_help=True)

Session = Annotated[
    str,
    typer.Argument(
        metavar="SESSION",
        help="An id, or an employee for its latest session.",
        autocompletion=complete_employee,
    ),
]
Limit = Annotated[int, typer.Option(min=1, max=1000, help="How many of the latest to show.")]


def _path(session: str, below: str = "") -> str:
    return f"/sessions/{api.segment(session)}{below}"


def _pass_output(session_id: str, *, follow: bool, exact: bool) -> None:
    after, path = 0, _path(session_id, "/output")
    # A chunk may end inside a character.
    decoders: defaultdict[str, codecs.IncrementalDecoder] = defaultdict(
        lambda: codecs.getincrementaldecoder("utf-8")("replace")
    )
    while True:
        page = poll(path, after=after) if follow else api.get(path, after=after)
        for chunk in page["chunks"]:
            after, data = chunk["id"], urlsafe_b64decode(chunk["data"])
            stream = sys.stderr if exact and chunk["stream"] != "stdout" else sys.stdout
            if not exact:
                data = plain(decoders[chunk["stream"]].decode(data), lines=True).encode()
            stream.buffer.write(data)
            stream.buffer.flush()
        if page["ended"] or not (follow or page["chunks"]):
            return


@app.command()
def run(
    employee: EmployeeName,
    command: Annotated[list[str], typer.Argument(metavar="-- CMD...")],
    detach: Detach = False,
) -> None:
    """Run a command as a work session, with OPENAI_BASE_URL and OPENAI_MODEL set."""
    session = api.post(employee_path(employee, "sessions"), {"command": command})
    if session["waiting_because"]:
        say(f"The session waits: {session['waiting_because']}.")
    if detach:
        print(session["id"])
        return
    try:
        _pass_output(session["id"], follow=True, exact=True)
    except KeyboardInterrupt:
        say(f"\nThe session goes on; `fleet session stop {session['id']}` ends it.")
        raise typer.Exit(130) from None
    session = api.get(_path(session["id"]))
    if session["outcome"] != "completed":
        detail = f" ({session['detail'].strip()})" if session["detail"] else ""
        raise Refusal(f"the session ended early: {session['outcome'].replace('_', ' ')}{detail}")
    if session["output_cut"]:
        raise Refusal("the output was too long to pass on whole; write it to a file instead")
    raise typer.Exit(session["exit_status"] or 0)


@app.command()
def start(
    employee: EmployeeName,
    brief: Annotated[str | None, typer.Argument(help="What it should do.")] = None,
    output: Output = Format.TABLE,
) -> None:
    """Start the employee's agent by hand, at any hour."""
    session = api.post(employee_path(employee, "sessions"), given(brief=brief))
    if session["waiting_because"]:
        say(f"The session waits: {session['waiting_because']}.")
    show_done(session, output, session["id"])


@app.command()
def wake(
    employee: EmployeeName,
    text: Annotated[str, typer.Argument(help="What happened.")],
    urgent: Annotated[bool, typer.Option("--urgent", help="Wake it if it is on call.")] = False,
    output: Output = Format.TABLE,
) -> None:
    """Send an event, as the workspace does. It waits for the employee's shift."""
    taken = api.post(employee_path(employee, "events"), {"text": text, "urgent": urgent})
    sentence = "Taken."
    if taken["not_working_because"]:
        until = f" until {cell(taken['next_work_at'])}" if taken["next_work_at"] else ""
        sentence = f"The event waits{until}: {taken['not_working_because']}."
    show_done(taken, output, sentence)


@app.command("list")
def list_sessions(
    employee: OptionalEmployee = None,
    running: Annotated[bool, typer.Option("--running", help="Only those that are open.")] = False,
    limit: Limit = 50,
    output: Output = Format.TABLE,
) -> None:
    """List sessions, newest first."""
    rows = api.get("/sessions", employee=employee, state="open" if running else None, limit=limit)
    columns = ["id", "employee", "purpose", "state", "outcome", "started_at", "ended_at"]
    show_list(rows, columns, output, "No sessions.")


@app.command()
def show(session: Session, output: Output = Format.TABLE) -> None:
    """Show a session: its outcome, reply, note and cost."""
    show_one(api.get(_path(session)), output)


@app.command()
def logs(
    session: Session,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Until it ends.")] = False,
) -> None:
    """Print what a session did."""
    _pass_output(api.get(_path(session))["id"], follow=follow, exact=False)


@app.command()
def stop(
    session: Session,
    force: Annotated[bool, typer.Option("--force", help="Do not wait for its computer.")] = False,
    output: Output = Format.TABLE,
) -> None:
    """End a session. Its work is dropped; unanswered messages are kept."""
    stopping = api.request("POST", _path(session, "/stop"), params={"force": force})
    stopped = api.get(_path(stopping["id"]), wait_s=STOP_TIMEOUT_S)
    if stopped["state"] != "ended":
        raise Refusal("its computer has not confirmed the stop; --force closes the session anyway")
    show_done(stopped, output, f"Stopped {stopped['id']}.")


@app.command()
def chat(
    employee: EmployeeName,
    conversation: Annotated[str | None, typer.Option(help="Only this one.")] = None,
    limit: Limit = 20,
    output: Output = Format.TABLE,
) -> None:
    """Print the latest messages and replies."""
    rows = api.get(employee_path(employee, "messages"), conversation=conversation, limit=limit)
    if output is Format.JSON:
        show_json(rows)
        return
    for row in rows:
        waits = "" if row["is_reply"] or row["reply_id"] else " (not answered yet)"
        print(f"{cell(row['at'])} [{cell(row['conversation'])}] {cell(row['author'])}{waits}")
        print("  " + plain(row["text"], lines=True).replace("\n", "\n  "))
