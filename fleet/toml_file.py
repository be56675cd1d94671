"""Reads a TOML file that a person wrote, and names the line of any fault in it."""

import codecs
import re
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from core.errors import Refusal, describe_faults

MAX_BYTES = 8 * 1024 * 1024

ModelT = TypeVar("ModelT", bound=BaseModel)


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
            raise Refusal(f"{name} is not valid TOML: {error}") from None
        except RecursionError:
            raise Refusal(f"{name} is nested too deeply") from None

    def check(self, model: type[ModelT], values: object, *table: str) -> ModelT:
        try:
            return model.model_validate(values)
        except ValidationError as error:
            fault = error.errors()[0]
            keys = (*table, *fault["loc"])
            line = self._line_of([str(key) for key in keys if isinstance(key, str)])
            place = f"{self.name}, line {line}" if line else self.name
            raise Refusal(f"{place}: {describe_faults([{**fault, 'loc': keys}])}") from None

    def _line_of(self, keys: list[str]) -> int | None:
        """The parser keeps no positions, so follow the keys down through the text."""
        position = None
        for key in keys:
            pattern = rf"""(?im)^[^#=\n]*?(?<![\w-]){re.escape(key)}["']?\s*[.=\]]"""
            if found := re.compile(pattern).search(self.text, position or 0):
                position = found.start()
        return None if position is None else self.text.count("\n", 0, position) + 1
