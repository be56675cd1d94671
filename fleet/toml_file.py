"""Reads a TOML file that a person wrote, and names the line of any fault in it."""

import codecs
import re
import tomllib
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from core.errors import Refusal, describe_faults

MAX_BYTES = 8 * 1024 * 1024

ModelT = TypeVar("ModelT", bound=BaseModel)


def _look_alike(text: str, error: tomllib.TOMLDecodeError) -> str:
    """Web pages and word processors give quotes and spaces that only look like TOML's."""
    if place := re.search(r"line (\d+), column (\d+)", str(error)):
        letter = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1]
        if not letter.isascii():
            return f"; retype the {unicodedata.name(letter, 'odd character').lower()} there"
    return ""


@dataclass(frozen=True)
class TomlFile:
    name: str
    text: str
    values: dict[str, Any]

    @classmethod
    def read(cls, path: Path) -> "TomlFile":
        try:
            with path.open("rb") as file:
                return cls.parse(str(path), file.read(MAX_BYTES + 1))
        except OSError as error:
            raise Refusal(f"cannot read {path}: {error.strerror}") from None

    @classmethod
    def parse(cls, name: str, content: bytes) -> "TomlFile":
        if len(content) > MAX_BYTES:
            raise Refusal(f"{name} is larger than {MAX_BYTES >> 20} MiB")
        wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        try:
            text = re.sub(r"\r\n?", "\n", content.decode("utf-16" if wide else "utf-8-sig"))
            return cls(name, text, tomllib.loads(text))
        except UnicodeDecodeError as error:
            line = content.count(b"\n", 0, error.start) + 1
            raise Refusal(f"{name}, line {line}: not UTF-8; save the file as UTF-8") from None
        except tomllib.TOMLDecodeError as error:
            raise Refusal(f"{name} is not valid TOML: {error}{_look_alike(text, error)}") from None
        except ValueError:
            raise Refusal(f"{name} holds a number that is too long") from None
        except RecursionError:
            raise Refusal(f"{name} is nested too deeply") from None

    def check(self, model: type[ModelT], values: object, *table: str) -> ModelT:
        try:
            return model.model_validate(values)
        except ValidationError as error:
            # A misspelt name also makes the right one missing; the misspelling is what has a line.
            first = min(error.errors(), key=lambda fault: fault["type"] == "missing")
            reason = describe_faults([{**first, "loc": ()}])
            raise self.fault([*table, *first["loc"]], reason, first["input"]) from None

    def fault(self, path: Sequence[str | int], reason: str, value: object = None) -> Refusal:
        keys = [key for key in path if isinstance(key, str) and key != "[key]"]
        position = self._position_of(keys)
        if position is None:
            return Refusal(f"{self.name}: {'.'.join(keys)}: {reason}")
        if isinstance(path[-1], int) and isinstance(value, str):  # a list may span many lines
            position = max(position, self.text.find(f'"{value}"', position))
        line = self.text.count("\n", 0, position) + 1
        return Refusal(f"{self.name}, line {line}: {'.'.join(keys)}: {reason}")

    def _position_of(self, keys: list[str]) -> int | None:
        """The parser keeps no positions, so follow the keys down through the text."""
        position = None
        for key in keys:
            pattern = rf"""(?im)^[^#=\n]*?(?<![\w-]){re.escape(key)}["']?\s*[.=\]]"""
            if found := re.compile(pattern).search(self.text, position or 0):
                position = found.start()
        return position
