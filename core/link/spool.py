"""Reports that the controller has not taken yet, on disk and in order."""

import sqlite3
import threading
from contextlib import suppress
from pathlib import Path

from core.link.frames import Filed, body_of, encode, name_of
from core.link.messages import Report


class Spool:
    def __init__(self, path: Path) -> None:
        self._lock = threading.Lock()
        self._db = sqlite3.connect(path, check_same_thread=False, isolation_level=None, timeout=30)
        # AUTOINCREMENT never reuses a number: the controller would take that for a repeat.
        self._db.execute(
            "CREATE TABLE IF NOT EXISTS reports"
            " (sequence INTEGER PRIMARY KEY AUTOINCREMENT, frame TEXT NOT NULL)"
        )

    def add(self, report: Report) -> None:
        # The largest number holds the real one's place, so the size check covers what is sent.
        frame = encode(Filed(sequence=2**63 - 1, name=name_of(report), body=body_of(report)))
        try:
            with self._lock:
                self._db.execute("INSERT INTO reports (frame) VALUES (?)", (frame,))
        except sqlite3.OperationalError as error:
            raise OSError(f"cannot store a report: {error}") from error

    def after(self, sequence: int, limit: int) -> list[Filed]:
        with self._lock:
            rows = self._db.execute(
                "SELECT sequence, frame FROM reports WHERE sequence > ? ORDER BY sequence LIMIT ?",
                (sequence, limit),
            ).fetchall()
        return [
            Filed.model_validate_json(frame).model_copy(update={"sequence": number})
            for number, frame in rows
        ]

    def drop_through(self, sequence: int) -> None:
        # Deleting needs room too. What stays is sent again, and the controller knows a repeat.
        with self._lock, suppress(sqlite3.OperationalError):
            self._db.execute("DELETE FROM reports WHERE sequence <= ?", (sequence,))
