"""Standing trust: what an employee's record earns it."""

from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum

WINDOW = timedelta(days=30)
NEW_FOR = timedelta(days=14)
NEW_UNDER_DECISIONS = 10
TRUSTED_DECISIONS = 20
TRUSTED_PERCENT = 95
MAX_FAILED_SESSIONS = 3


class Level(StrEnum):
    OFF = "off"
    NEW = "new"
    STANDARD = "standard"
    TRUSTED = "trusted"


@dataclass(frozen=True)
class Record:
    """Decisions are those of a person or of trust. The counts from `decided` on are of 30 days."""

    tenure: timedelta
    decided_ever: int
    held_by_person: bool
    decided: int
    approved: int
    rejected_code: int  # pushes and merges, by anyone
    undone: int
    filter_refusals: int
    failed_sessions: int


def judge(record: Record) -> tuple[Level, list[str]]:
    """The level, and what stands between it and the next."""
    new = {
        "hired under 14 days ago": record.tenure < NEW_FOR,
        "under 10 requests decided": record.decided_ever < NEW_UNDER_DECISIONS,
    }
    standard = {
        "a person has put its trust on hold": record.held_by_person,
        "under 20 decisions in 30 days": record.decided < TRUSTED_DECISIONS,
        "under 95% approved": record.approved * 100 < record.decided * TRUSTED_PERCENT,
        "a push or merge was rejected": record.rejected_code > 0,
        "a decision was undone": record.undone > 0,
        "the outbound filter refused something": record.filter_refusals > 0,
        "more than 3 sessions failed": record.failed_sessions > MAX_FAILED_SESSIONS,
    }
    for level, reasons in ((Level.NEW, new), (Level.STANDARD, standard)):
        if holding := [reason for reason, holds in reasons.items() if holds]:
            return level, holding
    return Level.TRUSTED, []
