"""The arguments that commands share, and their completion from the live fleet."""

from collections.abc import Callable
from typing import Annotated, Any

import typer

from cli import api
from core.errors import Refusal

COMPLETION_TIMEOUT_S = 2


def _rows(path: str, **query: Any) -> Any:
    try:
        return api.request("GET", path, params=query, timeout=COMPLETION_TIMEOUT_S)
    except Refusal:
        return []


def live(path: str, key: str = "name", **query: Any) -> Callable[..., list[str]]:
    """Complete from a list of the API's. `{employee}` is the one that the command has named."""

    def complete(ctx: typer.Context) -> list[str]:
        employee = api.segment(ctx.params.get("employee") or "-")
        return sorted({row[key] for row in _rows(path.format(employee=employee), **query)})

    return complete


def complete_employee(incomplete: str) -> list[str]:
    prefix = "{customer}/" if "/" in incomplete else ""
    return sorted({prefix.format_map(row) + row["name"] for row in _rows("/employees")})


complete_customer = live("/customers")

Detach = Annotated[bool, typer.Option("--detach", help="Start it, and do not wait.")]
EmployeeName = Annotated[
    str,
    typer.Argument(
        metavar="EMPLOYEE", help="A name, or customer/name.", autocompletion=complete_employee
    ),
]
OptionalEmployee = Annotated[
    str | None,
    typer.Argument(metavar="[EMPLOYEE]", help="Only this one's.", autocompletion=complete_employee),
]
EmployeeFilter = Annotated[
    str | None, typer.Option(help="Only this employee's.", autocompletion=complete_employee)
]
CustomerName = Annotated[str, typer.Argument(metavar="CUSTOMER", autocompletion=complete_customer)]
CustomerFilter = Annotated[
    str | None,
    typer.Option("--customer", help="Only this customer's.", autocompletion=complete_customer),
]
