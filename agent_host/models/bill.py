"""Reads a call's generation id and cost from the provider's answer as it passes."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel, Field, ValidationError

MAX_HELD_BYTES = 16 * 1024 * 1024


class Usage(BaseModel):
    cost: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    prompt_tokens: int = 0
    completion_tokens: int = 0


class Answer(BaseModel):
    """A whole answer, or one event of a stream."""

    id: str | None = None
    usage: Usage | None = None
    error: Any = None


@dataclass
class Bill:
    streamed: bool = False
    generation_id: str | None = None
    usage: Usage = field(default_factory=Usage)
    failed: bool = False  # The provider reported an error under status 200.
    _held: bytearray = field(default_factory=bytearray)

    def feed(self, chunk: bytes) -> None:
        self._held += chunk
        if self.streamed and b"\n" in chunk:
            *lines, self._held = self._held.split(b"\n")
            for line in lines:
                self._read(line)
        if len(self._held) > MAX_HELD_BYTES:
            self._held.clear()

    def finish(self) -> None:
        self._read(self._held)

    def _read(self, text: bytearray) -> None:
        with suppress(ValidationError):
            answer = Answer.model_validate_json(text.removeprefix(b"data:"))
            self.generation_id = self.generation_id or answer.id
            self.usage = answer.usage or self.usage
            self.failed = self.failed or answer.error is not None
