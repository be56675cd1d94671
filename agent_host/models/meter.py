"""A session's caps on model calls and money, held under parallel calls.

A call's cost is known only when it ends. Each open call therefore holds back the most that it could
cost, and a new one waits while the open ones might use up the budget. So at most one call passes
the budget, however the calls differ.
"""

from dataclasses import dataclass, field
from enum import Enum, auto

MAX_OPEN_CALLS = 8
# Above the price of any model that a tier would name. A token is at least one byte of the request.
USD_PER_REQUEST_BYTE = 15 / 1e6
USD_PER_OUTPUT_TOKEN = 75 / 1e6
MAX_OUTPUT_TOKENS = 128_000


class Verdict(Enum):
    GO = auto()
    WAIT = auto()
    OUT_OF_STEPS = auto()
    OUT_OF_BUDGET = auto()


def worst_cost_usd(request_bytes: int, output_tokens: int | None) -> float:
    output_tokens = min(output_tokens or MAX_OUTPUT_TOKENS, MAX_OUTPUT_TOKENS)
    return request_bytes * USD_PER_REQUEST_BYTE + output_tokens * USD_PER_OUTPUT_TOKEN


@dataclass
class Meter:
    max_calls: int
    budget_usd: float
    calls: int = 0
    unpriced_calls: int = 0
    spent_usd: float = 0.0
    dearest_usd: float = 0.0
    held_usd: list[float] = field(default_factory=list)  # One for each open call.

    def judge(self) -> Verdict:
        left = self.budget_usd - self.spent_usd - self.unpriced_calls * self.dearest_usd
        if left <= 0:
            return Verdict.OUT_OF_BUDGET
        if self.calls >= self.max_calls:
            return Verdict.OUT_OF_STEPS
        # Should a model be dearer than supposed, its own bills take the place of the supposition.
        held = sum(max(usd, self.dearest_usd) for usd in self.held_usd)
        crowded = len(self.held_usd) >= (MAX_OPEN_CALLS if self.spent_usd else 1)
        return Verdict.WAIT if crowded or held >= left else Verdict.GO

    def open(self, worst_usd: float) -> None:
        self.calls += 1
        self.held_usd.append(worst_usd)

    def close(self, worst_usd: float, cost_usd: float | None) -> None:
        self.held_usd.remove(worst_usd)
        if cost_usd is None:
            self.unpriced_calls += 1
        else:
            self.spent_usd += cost_usd
            self.dearest_usd = max(cost_usd, self.dearest_usd)
