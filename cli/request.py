from typing import Annotated, Any

import typer

from cli import api
from cli.arguments import CustomerFilter, EmployeeFilter, EmployeeName, live
from cli.output import Format, Output, plain, show_done, show_json, show_list, show_one

app = typer.Typer(no_args_is_help=True)

RequestId = Annotated[
    str, typer.Argument(metavar="ID", autocompletion=live("/requests", "id", limit=100))
]
Reason = Annotated[str, typer.Option(help="The employee reads this.")]
# In the text above the change, these would only repeat it.
_REPEATED = ("change", "place", "commits", "known_objections")


def _act(request_id: str, verb: str, body: object, output: Format) -> None:
    request = api.post(f"/requests/{api.segment(request_id)}/{verb}", body)
    outcome = f": {request['outcome']}" if request["outcome"] else "."
    sentence = f"Request {request['id']} ({request['summary']}) is {request['state']}{outcome}"
    show_done(request, output, sentence)


def _given(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value and name not in _REPEATED}


@app.command("list")
def list_requests(
    pending: Annotated[bool, typer.Option("--pending", help="Only those that wait.")] = False,
    employee: EmployeeFilter = None,
    customer: CustomerFilter = None,
    limit: int = 1000,
    output: Output = Format.TABLE,
) -> None:
    """List requests, newest first."""
    state = "pending" if pending else None
    rows = api.get("/requests", state=state, employee=employee, customer=customer, limit=limit)
    columns = ["id", "customer", "employee", "kind", "state", "filed_at", "decided_by", "summary"]
    show_list(rows, columns, output, "No requests.")


@app.command()
def show(request_id: RequestId, output: Output = Format.TABLE) -> None:
    """Show a request and its exact change."""
    request = api.get(f"/requests/{api.segment(request_id)}")
    if output is Format.JSON:
        show_json(request)
        return
    show_one(_given(request | {"details": _given(request["details"])}), output)
    if request["change"]:
        print("\n" + plain(request["change"], lines=True))


@app.command()
def approve(request_id: RequestId, reason: Reason = "", output: Output = Format.TABLE) -> None:
    """Allow exactly this act, once, within 7 days."""
    _act(request_id, "approve", {"reason": reason}, output)


@app.command()
def reject(request_id: RequestId, reason: Reason = "", output: Output = Format.TABLE) -> None:
    """Refuse it. If it is asked for again, only a person can decide."""
    _act(request_id, "reject", {"reason": reason}, output)


@app.command()
def refer(
    request_id: RequestId,
    lead: EmployeeName,
    own_task: Annotated[
        bool, typer.Option("--own-task", help="The task that a site request names is the asker's.")
    ] = False,
    output: Output = Format.TABLE,
) -> None:
    """Have another employee decide it, as its AI lead."""
    _act(request_id, "refer", {"lead": lead, "own_task": own_task}, output)


@app.command()
def undo(request_id: RequestId, output: Output = Format.TABLE) -> None:
    """Take back the decision of a lead, a permission or trust, within 7 days."""
    _act(request_id, "undo", None, output)
