"""Who goes next in a staged rollout, of a release or of an image.

One member goes first, alone. Each later wave waits for the one before it and is a few times the
number proven so far, so that the harm of a bad change stays in proportion to the trust it has won.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

GROWTH = 4
MAX_WAVE_SHARE = 0.25
# A small fleet is not held to that share.
SMALL_WAVE = 10


class Standing(Enum):
    PENDING = auto()
    #: Pending, but it cannot start now.
    UNAVAILABLE = auto()
    UNDER_WAY = auto()
    PROVEN = auto()
    #: Finished without proving anything.
    SKIPPED = auto()
    FAILED = auto()


@dataclass(frozen=True)
class Member:
    id: str
    standing: Standing
    #: Each group needs proof of its own, and starts once the lower ones have theirs.
    group: int = 0


class Action(Enum):
    HALT = auto()
    WAIT = auto()
    ADMIT = auto()
    FINISH = auto()


@dataclass(frozen=True)
class Verdict:
    action: Action
    wave: tuple[str, ...] = ()


def judge(members: Sequence[Member]) -> Verdict:
    """`members` come in the order in which they should go."""
    standings = {member.standing for member in members}
    if Standing.FAILED in standings:
        return Verdict(Action.HALT)
    if standings <= {Standing.PROVEN, Standing.SKIPPED}:
        return Verdict(Action.FINISH)
    if Standing.UNDER_WAY in standings:
        return Verdict(Action.WAIT)
    wave: list[str] = []
    for group in sorted({member.group for member in members}):
        peers = [member for member in members if member.group == group]
        pending = [member.id for member in peers if member.standing is Standing.PENDING]
        proven = sum(member.standing is Standing.PROVEN for member in peers)
        wave += pending[: wave_size(proven, len(peers))]
        if pending and not proven:
            break
    return Verdict(Action.ADMIT, tuple(wave)) if wave else Verdict(Action.WAIT)


def wave_size(proven: int, total: int) -> int:
    return max(1, min(GROWTH * proven, max(SMALL_WAVE, int(total * MAX_WAVE_SHARE))))
