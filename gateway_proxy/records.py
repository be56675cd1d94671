"""The gateway's records on disk: a line for each minute, computer and site, and unsent reports.

A page becomes lines and a report in one transaction. SQLite lets a release that is finishing its
connections write beside its successor, which does the reporting.
"""

import sqlite3
import threading
import uuid
from dataclasses import astuple
from datetime import timedelta
from pathlib import Path

from core.link.gateway import RefusedName, SiteUse, Traffic
from gateway_proxy.ledger import Page

KEPT_FOR = timedelta(days=7)
LINES_PER_REPORT = 2000

_SCHEMA = """
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS used (
    minute TEXT, address TEXT, owner TEXT, site TEXT,
    connections INTEGER, bytes_sent INTEGER, bytes_received INTEGER,
    PRIMARY KEY (minute, address, owner, site)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS refused (
    minute TEXT, address TEXT, owner TEXT, name TEXT, attempt TEXT, reason TEXT, count INTEGER,
    PRIMARY KEY (minute, address, owner, name, attempt, reason)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS outbox (number INTEGER PRIMARY KEY AUTOINCREMENT, report TEXT);
"""
_ADD_USE = """
INSERT INTO used VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET
    connections = connections + excluded.connections,
    bytes_sent = bytes_sent + excluded.bytes_sent,
    bytes_received = bytes_received + excluded.bytes_received
"""
_ADD_REFUSAL = """
INSERT INTO refused VALUES (?, ?, ?, ?, ?, ?, ?)
ON CONFLICT DO UPDATE SET count = count + excluded.count
"""


class Records:
    """Its methods wait for the disk, so the gateway calls them from a thread."""

    def __init__(self, state_dir: Path, reported: bool) -> None:
        self._reported = reported
        self._lock = threading.Lock()
        self._db = sqlite3.connect(state_dir / "records.db", check_same_thread=False)
        self._db.executescript(_SCHEMA)

    def write(self, page: Page) -> None:
        minute, oldest = page.minute.isoformat(), (page.minute - KEPT_FOR).isoformat()
        with self._lock, self._db:
            self._db.executemany(
                _ADD_USE, ((minute, *key, *astuple(use)) for key, use in page.used.items())
            )
            self._db.executemany(
                _ADD_REFUSAL, ((minute, *key, count) for key, count in page.refused.items())
            )
            self._db.execute("DELETE FROM used WHERE minute < ?", (oldest,))
            self._db.execute("DELETE FROM refused WHERE minute < ?", (oldest,))
            if self._reported:
                self._db.executemany(
                    "INSERT INTO outbox (report) VALUES (?)",
                    ((report.model_dump_json(),) for report in _reports(page)),
                )

    def oldest_report(self) -> tuple[int, Traffic] | None:
        with self._lock:
            row = self._db.execute("SELECT * FROM outbox ORDER BY number LIMIT 1").fetchone()
        return (row[0], Traffic.model_validate_json(row[1])) if row else None

    def drop_report(self, number: int) -> None:
        with self._lock, self._db:
            self._db.execute("DELETE FROM outbox WHERE number = ?", (number,))


def _reports(page: Page) -> list[Traffic]:
    used = [
        SiteUse(
            minute=page.minute,
            owner=owner,
            site=site,
            connections=use.connections,
            bytes_sent=use.bytes_sent,
            bytes_received=use.bytes_received,
        )
        for (_, owner, site), use in page.used.items()
    ]
    refused = [
        RefusedName(
            minute=page.minute, owner=owner, name=name, attempt=attempt, reason=reason, count=count
        )
        for (_, owner, name, attempt, reason), count in page.refused.items()
    ]
    return [
        Traffic(
            batch=uuid.uuid4().hex,
            used=used[start : start + LINES_PER_REPORT],
            refused=refused[start : start + LINES_PER_REPORT],
        )
        for start in range(0, max(len(used), len(refused)), LINES_PER_REPORT)
    ]
