"""Transactions, alike on SQLite and PostgreSQL.

Writers take turns, so a check and the write that follows it need no further lock. In return, a
write transaction never waits for the network, a machine or another transaction.
"""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa
from sqlalchemy.orm import Session

from fleet.store.answers import keep_answers
from fleet.store.lease import Lease

if TYPE_CHECKING:
    from fleet.controller import Controller

LOCK_TIMEOUT_S = 60
IDLE_TRANSACTION_S = 15
TAKE_TURN = {"sqlite": "BEGIN IMMEDIATE", "postgresql": "SELECT pg_advisory_xact_lock(1)"}
READ_ONLY = {
    "sqlite": "BEGIN",
    "postgresql": "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY",
}

log = logging.getLogger(__name__)


class Transaction(Session):
    """Rows stay readable after the transaction ends."""

    def __init__(self, engine: sa.Engine, controller: "Controller") -> None:
        super().__init__(engine, expire_on_commit=False)
        self.controller = controller
        self.effects: list[Callable[[], object]] = []

    @property
    def now(self) -> datetime:
        return self.controller.clock.now()

    def after_commit(self, effect: Callable[[], object]) -> None:
        """For quick nudges only: a crash may lose it, so a chore or reconnection must catch up."""
        self.effects.append(effect)

    def announce(self, topic: str) -> None:
        self.after_commit(lambda: self.controller.topics.announce(topic))

    def signal(self, signal: object) -> None:
        """Let other subjects act on this, within the same transaction."""
        self.flush()
        for subject in self.controller.subjects:
            for handler in subject.signal_handlers.get(type(signal), ()):
                handler(self, signal)


def open_engine(url: str) -> sa.Engine:
    options: dict[str, Any] = {"pool_size": 16, "max_overflow": 24, "hide_parameters": True}
    if url.startswith("postgresql"):
        # A frozen controller must not keep the writers' turn from its successor.
        limit = f"-c idle_in_transaction_session_timeout={IDLE_TRANSACTION_S}s"
        options["connect_args"] = {"options": limit, "connect_timeout": 10}
        options["pool_pre_ping"] = True
    engine = sa.create_engine(url, pool_timeout=LOCK_TIMEOUT_S, **options)
    if engine.name == "sqlite":

        @sa.event.listens_for(engine, "connect")
        def configure(connection: Any, _: object) -> None:
            connection.isolation_level = None
            connection.execute(f"PRAGMA busy_timeout = {LOCK_TIMEOUT_S * 1000}")
            connection.execute("PRAGMA journal_mode = WAL")
            connection.execute("PRAGMA foreign_keys = ON")
            connection.execute("PRAGMA secure_delete = ON")

    return engine


class Database:
    def __init__(self, url: str, controller: "Controller") -> None:
        self.engine = open_engine(url)
        self._controller = controller
        # Threads queue here rather than in SQLite, which would have them poll.
        self._turn = threading.Lock()
        self._next_in_line = threading.Lock()
        self._writer: int | None = None
        # Only a serving controller on PostgreSQL has one.
        self.lease: Lease | None = None

    @contextmanager
    def read(self) -> Iterator[Transaction]:
        # Every act outside reads something first, if only its provider's secret.
        if self.lease:
            self.lease.check()
        with Transaction(self.engine, self._controller) as db:
            db.connection().exec_driver_sql(READ_ONLY[self.engine.name])
            keep_answers(db)
            yield db

    @contextmanager
    def write(self) -> Iterator[Transaction]:
        if self._writer == threading.get_ident():
            raise RuntimeError("BUG: a write transaction inside another would wait for ever")
        # With one lock, a thread that writes in a loop would keep taking it before a waiter woke.
        with self._next_in_line:
            self._turn.acquire()
        self._writer = threading.get_ident()
        try:
            with Transaction(self.engine, self._controller) as db:
                db.connection().exec_driver_sql(TAKE_TURN[self.engine.name])
                if self.lease:
                    self.lease.check_write(db.connection())
                yield db
                db.commit()
        finally:
            self._writer = None
            self._turn.release()
        for effect in db.effects:
            try:
                effect()
            except Exception:
                log.exception("an effect of a committed transaction failed")
