"""How any part of the gateway turns something away."""

import re

from core.policy.refusals import Reason
from core.policy.sites import wire_name

_DOTTED_QUAD = re.compile(rb"\d{1,3}(?:\.\d{1,3}){3}")


class Denied(Exception):
    def __init__(self, reason: Reason, name: str = "") -> None:
        self.reason = reason
        self.name = name


def named(raw: bytes) -> str:
    """The valid name in `raw`. Other bytes are never recorded: they could be anything."""
    if name := wire_name(raw):
        return name
    if not raw:
        raise Denied(Reason.NO_NAME)
    raise Denied(Reason.BAD_NAME, raw.decode() if _DOTTED_QUAD.fullmatch(raw) else "")
