"""What the workspace hears of work sessions."""

from core.link.work import Outcome
from fleet.events.publish import Event
from fleet.work.decision import Purpose


class MessageReplied(Event):
    """An employee replied in a conversation. `answers` holds the ids of the messages answered."""

    TYPE = "message.replied"

    id: int
    employee: str
    conversation: str
    text: str
    answers: list[int]
    session: str


class SessionFinished(Event):
    """A work session ended. Its cost may still grow, by calls that are settled later."""

    TYPE = "session.ended"

    session: str
    employee: str
    purpose: Purpose
    outcome: Outcome
    note: str
    cost_usd: float
