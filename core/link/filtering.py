"""The daemon's early check of the outbound filter."""

from pydantic import Field

from core.link.messages import Report
from core.policy.filter.hits import Hit


class FilterRefused(Report):
    act: str = Field(max_length=200)
    hits: list[Hit] = Field(min_length=1, max_length=100)
