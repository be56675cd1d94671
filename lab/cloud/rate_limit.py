"""A project's allowance of requests: a bucket that refills steadily."""

import math
from dataclasses import dataclass
from datetime import datetime


@dataclass
class RateLimit:
    limit: int = 3600
    refill_per_s: float = 1.0
    spent: float = 0.0
    _reckoned_at: float | None = None

    def admit(self, now: datetime) -> bool:
        elapsed_s = now.timestamp() - (self._reckoned_at or now.timestamp())
        self._reckoned_at = now.timestamp()
        self.spent = max(0.0, self.spent - max(0.0, elapsed_s) * self.refill_per_s)
        if self.spent + 1 > self.limit:
            return False
        self.spent += 1
        return True

    def headers(self, now: datetime) -> dict[str, str]:
        return {
            "RateLimit-Limit": str(self.limit),
            "RateLimit-Remaining": str(math.floor(self.limit - self.spent)),
            "RateLimit-Reset": str(math.ceil(now.timestamp() + self.spent / self.refill_per_s)),
        }
