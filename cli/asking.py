"""What a command takes from a person: a yes, a secret, or a file of text."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from cli.output import plain
from core.errors import Refusal

MAX_FILE_BYTES = 1024 * 1024

Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")]
TextFile = Annotated[Path, typer.Argument(metavar="FILE", help="UTF-8 text; - for standard input.")]


def confirm(question: str, yes: bool) -> None:
    if yes:
        return
    if not os.isatty(0):
        raise Refusal(f"{question} There is no terminal to ask on; pass --yes.")
    if not typer.confirm(plain(question, lines=True), err=True):
        raise Refusal("nothing was changed")


def read_secret(prompt: str) -> str:
    """From standard input, so that it shows in no process list or shell history."""
    if sys.stdin.isatty():
        return str(typer.prompt(prompt, hide_input=True, err=True))
    return sys.stdin.buffer.read(1 << 20).decode("utf-8-sig", errors="replace")


def read_text(path: Path) -> str:
    with open(0 if str(path) == "-" else path, "rb") as file:
        data = file.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise Refusal(f"{path} is larger than {MAX_FILE_BYTES >> 20} MiB")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise Refusal(f"{path} is not UTF-8 text (at byte {error.start}); save it so") from None
    if "\0" in text:
        raise Refusal(f"{path} is not UTF-8 text (it holds a NUL); save it so")
    return text
