"""Names and short texts as people type them, for settings and API bodies."""

import re
import unicodedata
from collections.abc import Callable
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from core.errors import Refusal
from core.policy.sites import normalise_entry
from fleet.work.weekly import parse_zone

MAX_NAME_LENGTH = 24


def folded(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _name(text: str) -> str:
    if len(text) > MAX_NAME_LENGTH or not re.fullmatch(r"[a-z0-9]([a-z0-9-]*[a-z0-9])?", text):
        raise ValueError(
            f"{text[:60]!r} is not a valid name: use up to {MAX_NAME_LENGTH} letters (a-z), "
            "digits and hyphens, with no hyphen at either end"
        )
    return text


def _line(text: str) -> str:
    if any(unicodedata.category(letter) in ("Cc", "Cf", "Cs", "Zl", "Zp") for letter in text):
        raise ValueError("must be one line, with no control or invisible characters")
    if not text.strip():
        raise ValueError("must not be empty")
    return text.strip()


def refusing(read: Callable[[str], str]) -> AfterValidator:
    """A rule that raises `Refusal`, as a validator, so that its message gets the field's name."""

    def validate(text: str) -> str:
        try:
            return read(text)
        except Refusal as refusal:
            raise ValueError(str(refusal)) from None

    return AfterValidator(validate)


def _distinct(table: Any) -> Any:
    """Names are read without regard to case, so one entry could silently replace another."""
    seen: dict[str, str] = {}
    for name in table if isinstance(table, dict) else ():
        if (earlier := seen.setdefault(name.strip().casefold(), name)) != name:
            raise ValueError(f"{earlier!r} and {name!r} are the same name")
    return table


Distinct = BeforeValidator(_distinct)
Name = Annotated[str, BeforeValidator(folded), AfterValidator(_name)]
ToolGroup = Name
Line = Annotated[str, Field(max_length=200), AfterValidator(_line)]
SiteEntry = Annotated[str, Field(max_length=4096), refusing(normalise_entry)]
TimeZone = Annotated[Line, refusing(parse_zone)]
