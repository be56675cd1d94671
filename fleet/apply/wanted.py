"""The file's form. What it leaves out is left as it is."""

import datetime
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from fleet.employees.terms import Terms
from fleet.names import Distinct, Line, Name, SiteEntry, TimeZone
from fleet.settings import Strict
from fleet.work.texts import MAX_BRIEF_CHARS, RoutineBrief, Tidied


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _days(value: Any) -> Any:
    return ",".join(map(str, value)) if isinstance(value, list) else value


def _time(value: Any) -> Any:
    return value.isoformat() if isinstance(value, datetime.time) else value


class WantedRoutine(Strict):
    brief: RoutineBrief
    days: Annotated[Line, BeforeValidator(_days)]
    time: Annotated[Line, BeforeValidator(_time)]
    time_zone: TimeZone | None = None
    on: bool | None = None


class WantedEmployee(Terms):
    shifts: Annotated[list[Line] | None, BeforeValidator(_listed)] = None
    sites: Annotated[list[SiteEntry] | None, BeforeValidator(_listed)] = None
    routines: Annotated[dict[Line, WantedRoutine], Distinct] = Field({}, max_length=100)


class WantedCustomer(Strict):
    time_zone: TimeZone | None = None
    standby: bool | None = None
    project: Name | None = None
    brief: Annotated[Annotated[str, Field(max_length=MAX_BRIEF_CHARS)] | None, Tidied] = None
    employees: Annotated[dict[Name, WantedEmployee], Distinct] = Field({}, max_length=250)


class WantedFleet(Strict):
    customers: Annotated[dict[Name, WantedCustomer], Distinct] = Field(min_length=1)
