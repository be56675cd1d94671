"""Longer texts, as people paste them and as employees write them."""

import re
import unicodedata
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

MAX_MESSAGE_CHARS = 16_000
MAX_EVENT_CHARS = 4_000
MAX_REPLY_CHARS = 4_000
MAX_BRIEF_CHARS = 8_000
MAX_ROUTINE_CHARS = 4_000

_UNSTORABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff]")
_COLOUR_CODES = re.compile("\x1b\\[[0-9;]{0,32}m")
# Marks, letters and symbols that draw nothing. U+FE0F alone stays: it is part of common emoji.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\uffa0\ufe00-\ufe0e"
    "\U000e0000-\U000e0fff]|\ufe0f\ufe0f"
)


def tidy(text: str) -> str:
    """Plain line ends, no byte-order mark, and no control character but tab and newline."""
    return _UNSTORABLE.sub("\ufffd", re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff")))


def cut(text: str, max_chars: int) -> str:
    note = f"\n[Cut at {max_chars:,} characters.]"
    return text if len(text) <= max_chars else text[: max_chars - len(note)] + note


def _tidied(value: object) -> object:
    return tidy(_COLOUR_CODES.sub("", value)).strip() if isinstance(value, str) else value


def _all_visible(text: str) -> str:
    """What a person approves by reading must be all that the model reads."""
    for number, line in enumerate(text.split("\n"), 1):
        hidden = [c for c in line if unicodedata.category(c) in ("Cf", "Cc", "Co") and c != "\t"]
        if found := hidden or _BLANK.findall(line) or re.findall("\ufffd", line):
            raise ValueError(
                f"line {number} holds an invisible character (U+{ord(found[0][0]):04X}); remove it"
            )
    return text


Tidied = BeforeValidator(_tidied)
MessageText = Annotated[str, Field(min_length=1, max_length=MAX_MESSAGE_CHARS), Tidied]
EventText = Annotated[str, Field(min_length=1, max_length=MAX_EVENT_CHARS), Tidied]
RoutineBrief = Annotated[
    str, Field(min_length=1, max_length=MAX_ROUTINE_CHARS), Tidied, AfterValidator(_all_visible)
]
