"""Version names and their order."""

import re
from functools import lru_cache

from core.errors import Refusal

# A version names a folder on every machine, so the form is narrow.
_NUMBER = r"(?:0|[1-9][0-9]{0,8})"
VERSION_PATTERN = rf"^{_NUMBER}(?:\.{_NUMBER}){{0,3}}(?:-[0-9a-z]{{1,16}}(?:\.[0-9a-z]{{1,9}})?)?$"

Rank = tuple[tuple[int, ...], bool, tuple[tuple[bool, int, str], ...]]


def parse_version(typed: str) -> str:
    version = typed.strip().lower().removeprefix("v")
    if not re.fullmatch(VERSION_PATTERN, version):
        raise Refusal(f"{typed[:40]!r} is not a version; write it like 1.4.0 or 1.4.0-rc.1")
    return version


@lru_cache(maxsize=256)
def rank(version: str) -> Rank:
    """A sort key with the precedence of Semantic Versioning: 1.4.0-rc.1 comes before 1.4.0."""
    release, _, preview = parse_version(version).partition("-")
    numbers = (*map(int, release.split(".")), 0, 0, 0)[:4]
    labels = tuple(
        (False, int(label), "") if label.isdigit() else (True, 0, label)
        for label in preview.split(".")
    )
    return numbers, not preview, labels
