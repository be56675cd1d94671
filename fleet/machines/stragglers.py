"""Machines that were silent in an outage and still are, and how long each has had to return.

Only time without an outage counts, and it adds up: a neighbour that keeps coming and going cannot
put off the healing of one that is dead.
"""

import math
from collections.abc import Iterable


class Stragglers:
    def __init__(self) -> None:
        self._had_s: dict[str, float] = {}
        self._looked_at = 0.0

    def look(self, silent: Iterable[str], outage: bool, now_s: float) -> None:
        calm_s, self._looked_at = 0 if outage else now_s - self._looked_at, now_s
        self._had_s = {
            machine_id: self._had_s.get(machine_id, 0) + calm_s
            for machine_id in silent
            if outage or machine_id in self._had_s
        }

    def had_s(self, machine_id: str) -> float:
        """Infinite for a machine whose silence has nothing to do with an outage."""
        return self._had_s.get(machine_id, math.inf)
