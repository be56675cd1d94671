"""Makes a controller's folder from a backup.

The database is then older than the world. So the controller starts frozen, and nothing that was
under way or allowed at the time of the backup goes on by itself.
"""

import tomllib
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import sqlalchemy as sa
import tomli_w
from nacl.signing import SigningKey
from sqlalchemy.orm import Session

from core.durable import write_durably
from core.errors import Refusal
from fleet.access.tables import Scope
from fleet.access.tokens import issue_token
from fleet.backups import envelope
from fleet.backups.copying import copy_rows, count_on_from, file_engine
from fleet.backups.taking import COPIED_FILES, DATA_KEY_FILE, DATABASE_FILE
from fleet.controller import Controller
from fleet.events.feed import newest_cursor
from fleet.events.tables import StoredEvent
from fleet.initialise import new_folder
from fleet.journal.chain import record
from fleet.journal.tables import Entry
from fleet.operations.tables import UNFINISHED, Operation
from fleet.settings import SETTINGS_FILE
from fleet.signals import RestoredFromBackup
from fleet.store.base import Table
from fleet.store.database import Transaction
from fleet.store.facts import FROZEN, read_fact, write_fact
from fleet.store.lease import Leader
from fleet.store.schema import migrate


@dataclass(frozen=True)
class Restored:
    token: str
    last_act_at: datetime
    dropped_operations: list[str]


def restore(
    backup: Path, key: SigningKey, folder: Path, operator: str, database_url: str | None = None
) -> Restored:
    """`database_url` replaces the backup's own; an empty one means SQLite."""
    with new_folder(folder) as draft:
        envelope.unwrap(backup, key, (*COPIED_FILES, DATABASE_FILE, DATA_KEY_FILE), draft)
        settings = tomllib.loads((draft / SETTINGS_FILE).read_text("utf-8-sig"))
        own_url = settings.pop("database_url", "")
        url = own_url if database_url is None else database_url
        as_saved = (draft / SETTINGS_FILE).read_bytes()
        # All changes are made in the file, so that another database is filled in one transaction.
        write_durably(draft / SETTINGS_FILE, tomli_w.dumps(settings))
        restored = _prepare(Controller(draft), operator)
        if url:
            _move_into(url, draft / DATABASE_FILE)
            settings["database_url"] = url
        write_durably(
            draft / SETTINGS_FILE, as_saved if url == own_url else tomli_w.dumps(settings)
        )
    return restored


def _prepare(controller: Controller, operator: str) -> Restored:
    data_key = controller.folder / DATA_KEY_FILE
    try:
        migrate(controller.database.engine)
        with controller.write() as db:
            last_act_at = db.scalars(sa.func.max(Entry.at).select()).one()
            controller.vault.create(db, data_key.read_bytes())
            data_key.unlink()
            write_fact(db, FROZEN, "a restore from a backup")
            db.execute(sa.delete(Leader))
            _skip_spent_cursors(db)
            dropped = _drop_unfinished_operations(db)
            db.signal(RestoredFromBackup())
            record(db, f"operator:{operator}", "fleet.restore", None, "fleet")
            return Restored(issue_token(db, operator, Scope.OPERATOR)[1], last_act_at, dropped)
    finally:
        controller.database.engine.dispose()


def _skip_spent_cursors(db: Transaction) -> None:
    """The workspace holds cursors from after the backup, and would miss events numbered below."""
    beyond_any = max(newest_cursor(db), int(db.now.timestamp() * 1000))
    count_on_from(db.connection(), Table.metadata.tables[StoredEvent.__tablename__], beyond_any)


def _drop_unfinished_operations(db: Transaction) -> list[str]:
    """Not marked as failed: the sweep would then delete what they went on to make."""
    unfinished = db.scalars(sa.select(Operation).where(Operation.state.in_(UNFINISHED))).all()
    for operation in unfinished:
        db.delete(operation)
    return [f"{operation.kind} {operation.target}" for operation in unfinished]


def _move_into(url: str, file: Path) -> None:
    try:
        target = sa.create_engine(url, poolclass=sa.NullPool, hide_parameters=True)
        migrate(target)
        with Session(target) as db:
            if read_fact(db, "fleet-id"):
                raise Refusal(
                    "that database already holds a fleet; name an empty one with --database-url"
                )
        copy_rows(file_engine(file), target)
    except (sa.exc.ArgumentError, sa.exc.OperationalError) as error:
        cause = str(getattr(error, "orig", "that is not a database's URL")).splitlines()[0]
        raise Refusal(f"cannot use the database: {cause}; see --database-url") from None
    file.unlink()
