"""What to do about a customer's gateways, decided from how long each has been silent."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

# A gateway beats every 1.5 s, and its process restarts in about two.
SUSPECT_S = 4.0
FAIL_OVER_S = 5.0
REPLACE_S = 15.0
REPLACE_STANDBY_S = 60.0
# Such a gateway still relays, but no change of list reaches it.
REPLACE_UNLINKED_S = 900.0
UNLINKED_REPLACEMENTS_APART_S = 86_400.0
MAX_REMEDIES_PER_HOUR = 8
FIRST_RETRY_S = 15.0
MAX_RETRY_S = 1800.0
# In a large fleet, so many do not die together by chance, however small their share.
MANY = 20


class Remedy(StrEnum):
    FAIL_OVER = "gateway.failover"
    REPLACE = "gateway.replace"
    SETTLE = "gateway.settle"
    ADD_STANDBY = "gateway.add-standby"
    DROP_STANDBY = "gateway.drop-standby"


@dataclass(frozen=True)
class Symptoms:
    # Infinite if there is no active gateway.
    active_silence_s: float
    standby_silence_s: float | None
    wants_standby: bool
    addresses_settled: bool


@dataclass(frozen=True)
class Attempt:
    """An earlier remedy that the controller chose by itself."""

    remedy: Remedy
    age_s: float
    failed: bool


def diagnose(symptoms: Symptoms) -> Remedy | None:
    active_s, standby_s = symptoms.active_silence_s, symptoms.standby_silence_s
    if standby_s is not None and standby_s < SUSPECT_S and active_s >= FAIL_OVER_S:
        return Remedy.FAIL_OVER
    if active_s >= SUSPECT_S:
        return Remedy.REPLACE if active_s >= REPLACE_S else None
    if not symptoms.addresses_settled:
        return Remedy.SETTLE
    if not symptoms.wants_standby:
        return None if standby_s is None else Remedy.DROP_STANDBY
    return Remedy.ADD_STANDBY if standby_s is None or standby_s >= REPLACE_STANDBY_S else None


def is_outage(active_silences_s: Sequence[float]) -> bool:
    """Many silent together point at the cloud or at our own network, not at the gateways."""
    silent = sum(silence_s >= SUSPECT_S for silence_s in active_silences_s)
    return silent >= MANY or (silent >= 2 and silent * 3 >= len(active_silences_s))


def may_try(remedy: Remedy, history: Sequence[Attempt]) -> bool:
    """`history` is the last day's, newest first. Neither failing nor succeeding may loop."""
    same = [attempt for attempt in history if attempt.remedy is remedy]
    failures = next((n for n, attempt in enumerate(same) if not attempt.failed), len(same))
    if failures:
        return same[0].age_s >= min(MAX_RETRY_S, FIRST_RETRY_S * (1 << min(failures - 1, 16)))
    return sum(attempt.age_s < 3600 for attempt in same) < MAX_REMEDIES_PER_HOUR


def may_replace_unlinked(silence_s: float, history: Sequence[Attempt]) -> bool:
    """For a gateway that has lost its link while its computers' traffic still flows."""
    return silence_s >= REPLACE_UNLINKED_S and not any(
        attempt.remedy in (Remedy.REPLACE, Remedy.FAIL_OVER)
        and attempt.age_s < UNLINKED_REPLACEMENTS_APART_S
        for attempt in history
    )
