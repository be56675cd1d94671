"""A session's caps on model calls and money, held under parallel calls.

A call's cost is known only when it ends. Each open call is therefore taken to cost as much as the
dearest so far, and a new one waits while the open ones might use up the budget. Until one cost is
known, calls go one at a time.
"""

from dataclasses import dataclass
from enum import Enum, auto

MAX_OPEN_CALLS = 8


class Verdict(Enum):
    GO = auto()
    WAIT = auto()
    OUT_OF_STEPS = auto()
    OUT_OF_BUDGET = auto()


@dataclass
class Meter:
    max_calls: int
    budget_usd: float
    calls: int = 0
    open_calls: int = 0
    unpriced_calls: int = 0
    spent_usd: float = 0.0
    dearest_usd: float | None = None

    def judge(self) -> Verdict:
        guess = self.dearest_usd or 0.0
        left = self.budget_usd - self.spent_usd - self.unpriced_calls * guess
        if left <= 0:
            return Verdict.OUT_OF_BUDGET
        if self.calls >= self.max_calls:
            return Verdict.OUT_OF_STEPS
        if self.open_calls >= (1 if self.dearest_usd is None else MAX_OPEN_CALLS):
            return Verdict.WAIT
        return Verdict.GO if self.open_calls * guess < left else Verdict.WAIT

    def open(self) -> None:
        self.calls += 1
        self.open_calls += 1

    def close(self, cost_usd: float | None) -> None:
        self.open_calls -= 1
        if cost_usd is None:
            self.unpriced_calls += 1
        elif cost_usd > 0:
            self.spent_usd += cost_usd
            self.dearest_usd = max(cost_usd, self.dearest_usd or 0.0)
