"""Printing. Whatever people and employees wrote reaches the terminal as plain text."""

import json
import re
import sys
from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import Annotated, Any

import typer

# Control characters, and those that hide or reorder text.
_UNSAFE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ud800-\udfff\ufeff]"
)
_TIMESTAMP = re.compile(r"(\d{4}-\d\d-\d\d)T(\d\d:\d\d:\d\d)(?:\.\d+)?(?:Z|\+00:00)")


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"


Output = Annotated[
    Format, typer.Option("--output", "-o", case_sensitive=False, help="How to print the result.")
]

Row = Mapping[str, Any]


def plain(text: str, lines: bool = False) -> str:
    """Spell out what a terminal would act on. With `lines`, line breaks and tabs stay."""
    kept = "\n\t" if lines else ""
    return _UNSAFE.sub(lambda found: found[0] if found[0] in kept else ascii(found[0])[1:-1], text)


def cell(value: Any) -> str:
    if value in (None, "", [], {}):
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.6f}".rstrip("0").rstrip(".")
    if isinstance(value, list):
        return ", ".join(map(cell, value))
    if isinstance(value, dict):
        return " ".join(f"{plain(key)}={cell(each)}" for key, each in value.items())
    if stamp := _TIMESTAMP.fullmatch(str(value)):
        return f"{stamp[1]} {stamp[2]}Z"
    return plain(str(value))


def say(text: str) -> None:
    """A remark for the person, kept out of the output that a script reads."""
    print(plain(text, lines=True), file=sys.stderr)


def show_json(value: Any) -> None:
    print(json.dumps(value, indent=2))


def show_list(rows: Sequence[Row], columns: Sequence[str], output: Format, empty: str) -> None:
    """Rows are never wrapped or cut, so that they can be searched and copied."""
    if output is Format.JSON:
        show_json(rows)
    elif not rows:
        say(empty)
    else:
        from rich.cells import cell_len

        table = [[name.upper().replace("_", " ") for name in columns]]
        table += [[cell(row.get(name)) for name in columns] for row in rows]
        widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
        for line in table:
            padded = (
                text + " " * (w - cell_len(text)) for text, w in zip(line, widths, strict=True)
            )
            print("  ".join(padded).rstrip())


def show_one(value: Row, output: Format, indent: str = "") -> None:
    if output is Format.JSON:
        show_json(value)
        return
    width = max(map(len, value), default=0) + 2
    for key, each in value.items():
        label = f"{indent}{plain(key).replace('_', ' ') + ':':{width}}"
        if isinstance(each, dict) and each:
            print(label.rstrip())
            show_one(each, output, indent + "  ")
        elif isinstance(each, list) and any(isinstance(item, dict) for item in each):
            print(label.rstrip(), *(f"{indent}  {cell(item)}" for item in each), sep="\n")
        elif isinstance(each, str) and "\n" in each:
            print(label + plain(each.rstrip(), lines=True).replace("\n", "\n" + " " * len(label)))
        else:
            print(label + cell(each))


def show_done(value: Any, output: Format, sentence: str) -> None:
    """The outcome of a change: the object for scripts, a sentence for people."""
    if output is Format.JSON:
        show_json(value)
    else:
        print(plain(sentence, lines=True))
