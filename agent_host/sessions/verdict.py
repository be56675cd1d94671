"""How a session ended, and which messages its reply answers."""

from dataclasses import dataclass, field
from typing import Any

from agent_host.sessions.events import MAX_REPLY_CHARS, Exited, Result
from core.link.work import Outcome

MAX_DETAIL_CHARS = 500


@dataclass
class Facts:
    opened_with: list[str]  # Ids of messages, like the next two.
    handed: list[str] = field(default_factory=list)  # Given to an agent, which may not read them.
    fetched: list[str] = field(default_factory=list)  # Returned by the `messages` tool.
    last_word: Result | Exited | None = None
    stdout: bytes = b""
    errors: str = ""
    cut: Outcome | None = None  # Why the daemon ended it, if it did so before the last word.
    cap: Outcome | None = None
    provider_down: bool = False


def outcome_of(facts: Facts) -> Outcome:
    word = facts.last_word
    if isinstance(word, Result) and word.state == "completed":
        return Outcome.COMPLETED
    if stopped_by := facts.cut or facts.cap:
        return stopped_by
    if facts.provider_down and not (isinstance(word, Exited) and word.status == 0):
        return Outcome.PROVIDER_OUTAGE
    if isinstance(word, Exited):
        return Outcome.COMPLETED
    return Outcome.OUT_OF_STEPS if word and word.state == "out_of_steps" else Outcome.FAILED


def verdict(facts: Facts) -> dict[str, Any]:
    """The fields of `SessionEnded` that follow from the facts."""
    outcome, word = outcome_of(facts), facts.last_word
    reply, read = None, {*facts.opened_with, *facts.fetched}
    detail = "" if facts.cut or word else facts.errors[-MAX_DETAIL_CHARS:].strip()
    if isinstance(word, Exited):
        if outcome is Outcome.COMPLETED and word.status == 0:
            reply = facts.stdout.decode(errors="replace").strip()[:MAX_REPLY_CHARS]
    elif word and word.state != "failed" and outcome is not Outcome.PROVIDER_OUTAGE:
        reply = word.text
        read |= set(word.taken)
    elif word and not facts.cut:
        detail = word.text[:MAX_DETAIL_CHARS]
    arrived = dict.fromkeys([*facts.opened_with, *facts.handed, *facts.fetched])
    return {
        "outcome": outcome,
        "detail": detail,
        "exit_status": word.status if isinstance(word, Exited) else None,
        "reply": reply or "",
        "answered": [] if reply is None else [name for name in arrived if name in read],
    }
