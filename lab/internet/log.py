"""What the outside world has seen, as JSON lines."""

import json
from pathlib import Path

from core.clock import Clock


class OutsideLog:
    def __init__(self, path: Path) -> None:
        self._file = path.open("a", buffering=1)
        self._clock = Clock()

    def add(self, **fields: object) -> None:
        print(json.dumps({"time": self._clock.now().isoformat(), **fields}), file=self._file)
