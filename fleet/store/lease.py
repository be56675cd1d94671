"""Of several controllers on one PostgreSQL database, one leads and the others wait.

The leader renews a row every second. One that cannot renew ends its own process before another
may take over, and every write checks the row, so a leader that was frozen changes nothing when it
thaws. No clocks are compared: each side only measures how long it has itself been waiting.
"""

import logging
import os
import secrets
import socket
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import sqlalchemy as sa
from sqlalchemy.orm import Mapped, mapped_column

from fleet.store.base import Table

RENEW_EVERY_S = 1.0
GIVE_UP_AFTER_S = 8.0
TAKE_OVER_AFTER_S = 10.0
EXIT_DEPOSED = 75

log = logging.getLogger(__name__)


class Leader(Table):
    __tablename__ = "leader"

    id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    # The host and folder, which a file lock gives to one process at a time.
    seat: Mapped[str]
    term: Mapped[str]
    beats: Mapped[int]


class Lease:
    def __init__(self, engine: sa.Engine, folder: Path) -> None:
        # Its own pool, so that a busy controller cannot keep the renewal waiting.
        self._engine = sa.create_engine(engine.url, isolation_level="AUTOCOMMIT", pool_size=1)
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        self._seat = f"{socket.gethostname()}:{folder} ({boot}, {folder.stat().st_ino})"
        self._term = secrets.token_hex(8)
        self._good_until = 0.0

    def acquire(self) -> None:
        """Return once this controller leads."""
        seen, seen_at = None, 0.0
        while True:
            asked_at = time.monotonic()
            try:
                with self._engine.connect() as connection:
                    row = connection.execute(
                        sa.select(Leader.seat, Leader.term, Leader.beats)
                    ).first()
                    if row != seen:
                        if row and not seen:
                            log.info("standing by: %s leads", row.seat)
                        seen, seen_at = row, time.monotonic()
                    expired = asked_at - seen_at >= TAKE_OVER_AFTER_S
                    if (row is None or row.seat == self._seat or expired) and self._claim(
                        connection, row
                    ):
                        break
            except (sa.exc.OperationalError, sa.exc.IntegrityError) as error:
                log.warning("cannot take the lead yet: %s", error.orig)
            time.sleep(RENEW_EVERY_S / 2)
        self._good_until = asked_at + GIVE_UP_AFTER_S
        threading.Thread(target=self._renew, daemon=True).start()
        threading.Thread(target=self._watch, daemon=True).start()

    def release(self) -> None:
        """Only as the process ends: another takes over at once."""
        with suppress(sa.exc.OperationalError), self._engine.connect() as connection:
            connection.execute(sa.delete(Leader).where(Leader.term == self._term))

    def check(self) -> None:
        """Before an act outside the database."""
        if time.monotonic() > self._good_until:
            _step_down("its lease ran out")

    def check_write(self, connection: sa.Connection) -> None:
        """Inside a write transaction. A successor's first write comes after it, in turn."""
        if connection.scalar(sa.select(Leader.term)) != self._term:
            _step_down("another controller leads")

    def _claim(self, connection: sa.Connection, row: sa.Row[str, str, int] | None) -> bool:
        own = {"seat": self._seat, "term": self._term, "beats": 0}
        if row is None:
            connection.execute(sa.insert(Leader).values(id=1, **own))
            return True
        unchanged = sa.update(Leader).where(Leader.term == row.term, Leader.beats == row.beats)
        return connection.execute(unchanged.values(own)).rowcount == 1

    def _renew(self) -> None:
        beat = sa.update(Leader).where(Leader.term == self._term).values(beats=Leader.beats + 1)
        while True:
            time.sleep(RENEW_EVERY_S)
            self.check()
            asked_at = time.monotonic()
            try:
                with self._engine.connect() as connection:
                    if connection.execute(beat).rowcount != 1:
                        _step_down("another controller leads")
                self._good_until = asked_at + GIVE_UP_AFTER_S
            except sa.exc.OperationalError as error:
                log.warning("cannot renew the lease: %s", error.orig)

    def _watch(self) -> None:
        """A renewal may hang for longer than the lease lasts."""
        while True:
            time.sleep(max(0, self._good_until - time.monotonic()))
            self.check()


def _step_down(reason: str) -> NoReturn:
    # Not an exception: an operation would catch it and begin to undo its successor's work.
    log.error("stopping, because %s", reason)
    os._exit(EXIT_DEPOSED)
