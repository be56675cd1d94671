"""What becomes of each thing that a session was handed, by the way the session ended."""

from dataclasses import dataclass
from datetime import timedelta

from core.link.work import Outcome

MAX_CUT_OFFS = 3
RETRY_AFTER_FAILURE = timedelta(seconds=10)
MAX_OUTAGE_DELAY = timedelta(minutes=30)

_WORK_TOO_LONG = (Outcome.OUT_OF_TIME, Outcome.OUT_OF_STEPS)
_NOT_THE_WORKS_FAULT = (Outcome.PROVIDER_OUTAGE, Outcome.OUT_OF_BUDGET, Outcome.STOPPED)


@dataclass(frozen=True)
class Ending:
    outcome: Outcome
    stopped_by_person: bool = False

    @property
    def leaves_work(self) -> bool:
        return self.outcome is not Outcome.COMPLETED and not self.stopped_by_person

    @property
    def stays_urgent(self) -> bool:
        """Work that used up an on-call session's time must not win itself another."""
        return self.outcome not in _WORK_TOO_LONG

    def count(self, cut_offs: int) -> int:
        return cut_offs if self.outcome in _NOT_THE_WORKS_FAULT else cut_offs + 1

    def retry_delay(self, outages: int) -> timedelta | None:
        if self.outcome is Outcome.PROVIDER_OUTAGE:
            return min(MAX_OUTAGE_DELAY, timedelta(seconds=30) * (1 << min(outages, 10)))
        return RETRY_AFTER_FAILURE if self.outcome is Outcome.FAILED else None
