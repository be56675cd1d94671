"""Things that go wrong on purpose."""

from enum import StrEnum

from pydantic import BaseModel, ConfigDict, Field, field_validator

from lab.cloud.errors import STATUS_OF_CODE


class FaultKind(StrEnum):
    NO_CAPACITY = "no-capacity"  # Creating a server gives `resource_unavailable`.
    QUOTA = "quota"  # A create gives `resource_limit_exceeded`.
    ERROR = "error"  # The call has no effect and gives `code`.
    LOST_REPLY = "lost-reply"  # The call has its effect; then the connection breaks, or `code`.
    FAILED_ACTION = "failed-action"  # The action ends in an error, without its effect.
    SLOW_ACTION = "slow-action"  # The action takes `seconds` longer, unless the fault is cleared.


class Fault(BaseModel):
    model_config = ConfigDict(extra="forbid")

    kind: FaultKind
    # An operation as the call log names it, or an action's command. None matches any.
    operation: str | None = None
    skip: int = Field(0, ge=0)  # So many matching calls pass first.
    times: int | None = Field(1, ge=1)  # None lasts until cleared.
    code: str | None = None
    seconds: float = Field(60, ge=0, le=24 * 3600)
    location: str | None = None
    server_type: str | None = None

    @field_validator("code")
    @classmethod
    def _known(cls, code: str | None) -> str | None:
        if code is not None and code not in STATUS_OF_CODE:
            raise ValueError(f"must be one of {', '.join(STATUS_OF_CODE)}")
        return code


class Faults:
    def __init__(self) -> None:
        self.pending: list[Fault] = []
        self.clearings = 0

    def add(self, fault: Fault) -> None:
        self.pending.append(fault.model_copy())

    def inject(self, kind: str, operation: str | None = None, **details: object) -> None:
        self.add(Fault.model_validate({"kind": kind, "operation": operation, **details}))

    def clear(self) -> None:
        self.pending = []
        self.clearings += 1

    def strike(
        self,
        kind: FaultKind,
        operation: str,
        location: str | None = None,
        server_type: str | None = None,
    ) -> Fault | None:
        """The fault that hits this occasion, if any. Counts the occasion against it."""
        for fault in self.pending:
            if (
                fault.kind != kind
                or fault.operation not in (None, operation)
                or fault.location not in (None, location)
                or fault.server_type not in (None, server_type)
            ):
                continue
            if fault.skip:
                fault.skip -= 1
                continue
            if fault.times is not None:
                fault.times -= 1
                self.pending = [other for other in self.pending if other.times != 0]
            return fault
        return None
