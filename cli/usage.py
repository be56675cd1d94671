import csv
import sys
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Annotated

import typer

from cli import api
from cli.arguments import CustomerFilter, OptionalEmployee
from cli.output import Format, say, show_list

app = typer.Typer()


class Grouping(StrEnum):
    CUSTOMER = "customer"
    EMPLOYEE = "employee"
    DAY = "day"
    SESSION = "session"


class UsageFormat(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"


COLUMNS = {
    Grouping.EMPLOYEE: ["models_usd", "computer_usd", "total_usd", "cap_usd", "calls"],
    Grouping.DAY: ["day", "models_usd", "computer_usd", "total_usd", "calls"],
    Grouping.SESSION: ["day", "session", "models_usd", "calls", "unsettled_calls"],
}
STATEMENT = ["name", "models_usd", "computers_usd", "gateways_usd", "snapshots_usd", "total_usd"]

Day = Annotated[datetime | None, typer.Option(formats=["%Y-%m-%d"], help="A UTC day, included.")]


@app.command()
def usage(
    employee: OptionalEmployee = None,
    by: Annotated[Grouping, typer.Option(case_sensitive=False)] = Grouping.EMPLOYEE,
    customer: CustomerFilter = None,
    month: Annotated[
        datetime | None, typer.Option(formats=["%Y-%m"], help="[default: this one]")
    ] = None,
    since: Day = None,
    until: Day = None,
    output: Annotated[
        UsageFormat, typer.Option("--output", "-o", case_sensitive=False)
    ] = UsageFormat.TABLE,
) -> None:
    """Show what was spent, in US dollars. By customer, gateways and snapshots are included."""
    if month and (since or until):
        raise typer.BadParameter("give --month, or --since and --until")
    if month:
        since, until = month, (month + timedelta(days=31)).replace(day=1) - timedelta(days=1)
    period = {"since": since and since.date(), "until": until and until.date()}
    if by is not Grouping.CUSTOMER:
        rows = api.get("/usage", by=by.value, employee=employee, customer=customer, **period)
        columns = ["customer", "name", *COLUMNS[by], "tokens_in", "tokens_out"]
    elif employee:
        raise typer.BadParameter("with --by customer, choose with --customer and name no employee")
    else:
        rows, columns = api.get("/usage/customers", customer=customer, **period), STATEMENT
    if output is UsageFormat.JSON:
        return show_list(rows, columns, Format.JSON, "")
    total = sum(row["total_usd"] for row in rows)
    places = 9 if output is UsageFormat.CSV else 4
    for row in rows:
        row.update({key: f"{row[key]:.{places}f}" for key in columns if key.endswith("_usd")})
    if output is UsageFormat.CSV:
        # Names hold only letters, digits and inner hyphens, so no cell can be taken for a formula.
        writer = csv.DictWriter(sys.stdout, columns, extrasaction="ignore")
        writer.writeheader()
        return writer.writerows(rows)
    show_list(rows, columns, Format.TABLE, "Nothing was spent.")
    return say(f"In all: ${total:,.4f}") if len(rows) > 1 else None
