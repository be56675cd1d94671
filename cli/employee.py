from typing import Annotated, Any

import typer

from cli import api
from cli.api import employee_path, given
from cli.arguments import CustomerFilter, Detach, EmployeeName, complete_customer
from cli.output import Format, Output, show_done, show_list, show_one
from cli.waiting import see_through

app = typer.Typer(no_args_is_help=True)

SHOWN_FIRST = ("name", "customer", "status", "session", "not_working_because", "next_work_at")

Role = Annotated[str | None, typer.Option(help="A role from the settings.")]
Tier = Annotated[str | None, typer.Option(help="A tier from the settings.")]
Manager = Annotated[str | None, typer.Option(help="The person who is told what happens.")]
Cap = Annotated[float | None, typer.Option(help="The monthly spending cap, in US dollars.")]
Shifts = Annotated[
    list[str] | None,
    typer.Option("--shift", help="Such as 'mon-fri 09:00-17:00'; repeatable. 'always' for none."),
]
TimeZone = Annotated[str | None, typer.Option(help="Of the shifts. [default: the customer's]")]
OnCall = Annotated[bool | None, typer.Option(help="Let urgent events wake it outside its shifts.")]
ToolGroups = Annotated[
    list[str] | None, typer.Option("--tool-group", help="Instead of the role's; repeatable.")
]


def _show(employee: dict[str, Any], output: Format) -> None:
    show_one(dict.fromkeys(key for key in SHOWN_FIRST if key in employee) | employee, output)


def _terms(shifts: list[str] | None, **others: Any) -> dict[str, Any]:
    if shifts and [shift.strip().lower() for shift in shifts] == ["always"]:
        shifts = []
    return given(shifts=shifts, **others)


@app.command()
def hire(
    name: str,
    customer: Annotated[str, typer.Option(autocompletion=complete_customer)],
    role: Role = None,
    tier: Tier = None,
    manager: Manager = None,
    cap: Cap = None,
    shifts: Shifts = None,
    time_zone: TimeZone = None,
    on_call: OnCall = None,
    tool_groups: ToolGroups = None,
    sites: Annotated[
        list[str] | None, typer.Option("--site", help="A site besides the role's; repeatable.")
    ] = None,
    continue_from: Annotated[
        str | None, typer.Option(help="An offboarded employee whose handover it takes.")
    ] = None,
    detach: Detach = False,
    output: Output = Format.TABLE,
) -> None:
    """Hire an employee and give it a computer."""
    terms = _terms(
        shifts,
        name=name,
        customer=customer,
        role=role,
        tier=tier,
        manager=manager,
        cap_usd=cap,
        time_zone=time_zone,
        on_call=on_call,
        tool_groups=tool_groups,
        sites=sites,
        continue_from=continue_from,
    )
    operation = see_through(api.post("/employees", terms), detach, output)
    hired = api.get(employee_path(operation["target"]))
    show_done(hired, output, f"Hired {operation['target']} ({hired['role']}, {hired['tier']}).")


@app.command("list")
def list_employees(customer: CustomerFilter = None, output: Output = Format.TABLE) -> None:
    """List employees."""
    columns = ["customer", "name", "status", "connected", "role", "tier", "manager"]
    rows = api.get("/employees", customer=customer)
    show_list(rows, columns, output, "No employees; see `fleet employee hire`.")


@app.command()
def show(name: EmployeeName, output: Output = Format.TABLE) -> None:
    """Show an employee: its terms, its computer, and why it is or is not working."""
    _show(api.get(employee_path(name)), output)


@app.command("set")
def set_terms(
    name: EmployeeName,
    role: Role = None,
    tier: Tier = None,
    manager: Manager = None,
    cap: Cap = None,
    shifts: Shifts = None,
    time_zone: TimeZone = None,
    on_call: OnCall = None,
    tool_groups: ToolGroups = None,
    output: Output = Format.TABLE,
) -> None:
    """Change an employee's terms."""
    terms = _terms(
        shifts,
        role=role,
        tier=tier,
        manager=manager,
        cap_usd=cap,
        time_zone=time_zone,
        on_call=on_call,
        tool_groups=tool_groups,
    )
    if not terms:
        raise typer.BadParameter("give at least one option to change")
    _show(api.request("PATCH", employee_path(name), json=terms), output)


@app.command()
def pause(name: EmployeeName, output: Output = Format.TABLE) -> None:
    """End its session, stop its services and close its sites, as its customer can."""
    _change_status(name, "pause", output)


@app.command()
def suspend(name: EmployeeName, output: Output = Format.TABLE) -> None:
    """Like pause, but only an operator can lift it."""
    _change_status(name, "suspend", output)


@app.command()
def resume(name: EmployeeName, output: Output = Format.TABLE) -> None:
    """Lift a suspension or, if there is none, a pause."""
    _change_status(name, "resume", output)


def _change_status(name: str, verb: str, output: Format) -> None:
    employee = api.post(employee_path(name, verb))
    sentence = f"{employee['customer']}/{employee['name']} is {employee['status']}."
    show_done(employee, output, sentence)
