"""The errors that a person is meant to read."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pydantic import ValidationError


class Refusal(Exception):
    """The request cannot be done. The message names the cause and what to do, in a line or two.

    The command line prints it without a traceback; the API and the link carry it to the caller.
    """


def describe_faults(faults: Iterable[Mapping[str, Any]]) -> str:
    """Pydantic's first few complaints in a line, without the values, which may be secret."""
    lines = []
    for fault in list(faults)[:3]:
        place = ".".join(str(part) for part in fault["loc"])
        reason = fault["msg"].removeprefix("Value error, ")
        if fault["type"] == "extra_forbidden":
            reason = "not a known name"
        lines.append(f"{place}: {reason}" if place else reason)
    return "; ".join(lines)


def describe_invalid(error: "ValidationError") -> str:
    return describe_faults(error.errors())
