"""Which version should run, and every way in which that changes."""

from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any

MAX_REMEMBERED_FAILURES = 50
MAX_NOTE_CHARACTERS = 500


class Result(StrEnum):
    ON_TRIAL = "on_trial"
    COMMITTED = "committed"
    ROLLED_BACK = "rolled_back"
    #: The release is not to blame, and may be tried again.
    FAILED = "failed"
    UNDONE = "undone"


@dataclass(frozen=True)
class Outcome:
    """The last thing that happened to a version. The number tells a release what is news."""

    number: int
    version: str
    result: str
    note: str


@dataclass(frozen=True)
class State:
    current: str
    previous: str | None = None
    on_trial: bool = False
    #: Starts on trial since the version was last ready; power cuts count too.
    starts: int = 0
    #: Whether the version on trial has reached the controller.
    linked: bool = False
    #: Versions that are never tried again, and why.
    failed: dict[str, str] = field(default_factory=dict)
    last: Outcome | None = None

    @classmethod
    def parse(cls, fields: dict[str, Any]) -> "State":
        known = {name: fields[name] for name in cls.__dataclass_fields__ if name in fields}
        known["last"] = fields.get("last") and Outcome(**fields["last"])
        return cls(**known)

    def begin_trial(self, version: str) -> "State":
        trial = replace(
            self, current=version, previous=self.current, on_trial=True, starts=1, linked=False
        )
        return trial._after(version, Result.ON_TRIAL, f"updated from {self.current} to {version}")

    def commit(self) -> "State":
        if not self.on_trial:
            return self
        note = f"updated from {self.previous} to {self.current}"
        return replace(self, on_trial=False)._after(self.current, Result.COMMITTED, note)

    def undo(self) -> "State":
        note = f"went back from {self.current} to {self.previous}, as ordered"
        return self._back()._after(self.current, Result.UNDONE, note)

    def abandon(self, version: str, reason: str, *, blamed: bool) -> "State":
        """Give up on the current version, or on one that never got as far."""
        state = self._back() if version == self.current else self
        note = f"{version} {reason}"[:MAX_NOTE_CHARACTERS] + f"; back on {state.current}"
        if not blamed:
            return state._after(version, Result.FAILED, note)
        failed = dict([*self.failed.items(), (version, note)][-MAX_REMEMBERED_FAILURES:])
        return replace(state, failed=failed)._after(version, Result.ROLLED_BACK, note)

    def _back(self) -> "State":
        if self.previous is None:
            raise RuntimeError("BUG: there is no version to go back to")
        return replace(self, current=self.previous, previous=None, on_trial=False, starts=0)

    def _after(self, version: str, result: Result, note: str) -> "State":
        number = self.last.number + 1 if self.last else 1
        return replace(self, last=Outcome(number, version, result, note))
