from enum import StrEnum

from pydantic import BaseModel


class State(StrEnum):
    """Gravest first. `OFF` is an optional provider that has not been set up."""

    FAILED = "failed"
    WARNING = "warning"
    OFF = "off"
    OK = "ok"


class Finding(BaseModel):
    name: str
    state: State
    detail: str
    mend: str = ""


def fine(name: str, detail: str) -> Finding:
    return Finding(name=name, state=State.OK, detail=detail)


def off(name: str, detail: str, mend: str) -> Finding:
    return Finding(name=name, state=State.OFF, detail=detail, mend=mend)


def warning(name: str, detail: str, mend: str) -> Finding:
    return Finding(name=name, state=State.WARNING, detail=detail, mend=mend)


def failed(name: str, detail: object, mend: str) -> Finding:
    """A refusal ends with advice of its own, which `mend` may already hold."""
    cause, _, advice = str(detail).rpartition("; ")
    shown = cause if cause and advice in mend else str(detail)
    return Finding(name=name, state=State.FAILED, detail=shown, mend=mend)


def set_secret(secret: str) -> str:
    return f"run `fleet secret set {secret}`"
