"""Labels and the selectors that match them."""

import re
from collections.abc import Callable, Mapping
from typing import Annotated

from pydantic import AfterValidator

from lab.cloud.errors import invalid

_WORD = r"[a-zA-Z0-9](?:[a-zA-Z0-9._-]{0,61}[a-zA-Z0-9])?"
_KEY = rf"(?:[a-zA-Z0-9](?:[a-zA-Z0-9.-]{{0,251}}[a-zA-Z0-9])?/)?{_WORD}"
_TERM = re.compile(
    rf"(?P<absent>!)?(?P<key>{_KEY})"
    rf"(?: *(?P<sign>==|=|!=) *(?P<value>(?:{_WORD})?)| +(?P<word>in|notin) *\((?P<set>[^()]*)\))?"
)
_COMMA_OUTSIDE_BRACKETS = re.compile(r",(?![^(]*\))")

Selector = Callable[[Mapping[str, str]], bool]


def check_labels(labels: dict[str, str]) -> dict[str, str]:
    for key, value in labels.items():
        if not re.fullmatch(_KEY, key) or key.startswith("hetzner.cloud/"):
            raise ValueError(f"{key!r} is not a valid label key")
        if value and not re.fullmatch(_WORD, value):
            raise ValueError(f"{value!r} is not a valid label value")
    return labels


Labels = Annotated[dict[str, str], AfterValidator(check_labels)]


def parse_selector(text: str) -> Selector:
    terms = [_parse_term(term.strip()) for term in _COMMA_OUTSIDE_BRACKETS.split(text) if text]
    return lambda labels: all(term(labels) for term in terms)


def _parse_term(text: str) -> Selector:
    term = _TERM.fullmatch(text)
    if term is None or (term["absent"] and (term["sign"] or term["word"])):
        raise invalid("label_selector", f"cannot read {text!r}")
    key = term["key"]
    if term["word"]:
        values = {value.strip() for value in term["set"].split(",")}
        return lambda labels: (labels.get(key) in values) == (term["word"] == "in")
    if term["sign"]:
        return lambda labels: (labels.get(key) == term["value"]) == (term["sign"] != "!=")
    return lambda labels: (key in labels) != bool(term["absent"])
