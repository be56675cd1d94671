"""How long each kind of disk snapshot is kept, and how many may be taken."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum


class Purpose(StrEnum):
    MANUAL = "manual"
    MOVE = "move"  # The way back from a move.
    REPLACED = "replaced"  # The disk that going back replaced.
    OFFBOARDING = "offboarding"
    EVIDENCE = "evidence"  # A quarantined computer.


# The others are kept until an operator deletes them.
KEPT_FOR = {
    Purpose.MOVE: timedelta(days=7),
    Purpose.REPLACED: timedelta(days=7),
    Purpose.OFFBOARDING: timedelta(days=30),
}
HANDOVER_KEPT_FOR = timedelta(days=365)
MAY_USE_RESERVE = frozenset({Purpose.REPLACED, Purpose.OFFBOARDING, Purpose.EVIDENCE})


@dataclass(frozen=True)
class Kept:
    purpose: Purpose
    taken_at: datetime
    # An operation is under way for its employee, and may yet boot from it.
    in_use: bool = False
    # Its employee has neither a computer that answers nor an offboarding snapshot.
    only_copy: bool = False


def expiry(purpose: Purpose, taken_at: datetime) -> datetime | None:
    return taken_at + KEPT_FOR[purpose] if purpose in KEPT_FOR else None


def is_due(snapshot: Kept, now: datetime) -> bool:
    end = expiry(snapshot.purpose, snapshot.taken_at)
    return end is not None and now >= end and not (snapshot.in_use or snapshot.only_copy)


def room_for(purpose: Purpose, held: int, quota: int, reserve: int) -> int:
    """How many more snapshots may be taken for this purpose."""
    return max(0, quota - held - (0 if purpose in MAY_USE_RESERVE else reserve))
