"""What can be chosen for an employee, at hiring or later."""

from pydantic import Field

from fleet.names import Line, Name, SiteEntry, TimeZone, ToolGroup
from fleet.settings import Strict


class Terms(Strict):
    """A field that is left out keeps its value, or takes its default at hiring."""

    role: Name | None = None
    tier: Name | None = None
    manager: Line | None = None
    cap_usd: float | None = Field(None, ge=0, le=1_000_000, description="For each month.")
    tool_groups: list[ToolGroup] | None = Field(None, max_length=50)
    shifts: list[Line] | None = Field(
        None, max_length=28, description="Such as `mon-fri 09:00-17:00`; none for round the clock."
    )
    time_zone: TimeZone | None = Field(None, description="The customer's by default.")
    on_call: bool | None = None


class Hire(Terms):
    name: Name
    customer: Line
    sites: list[SiteEntry] = Field([], max_length=30, description="Besides the role's.")
    continue_from: Line | None = Field(None, description="An offboarded employee's name.")
