"""Makes backups of a running controller, by hand and on a schedule."""

import shutil
import tempfile
from datetime import datetime, timedelta
from pathlib import Path

from filelock import FileLock
from pydantic import Field

from fleet.backups import envelope
from fleet.backups.copying import export
from fleet.backups.keys import recipient
from fleet.backups.names import backup_name
from fleet.certificates import AUTHORITY_FILE, AUTHORITY_KEY_FILE
from fleet.controller import Controller
from fleet.journal.chain import CONTROLLER, record
from fleet.settings import SETTINGS_FILE, SettingsTable
from fleet.store.database import Transaction
from fleet.store.facts import read_fact, write_fact

DATABASE_FILE = "fleet.db"
# In place of the master key, so that a backup outlives that key's rotation.
DATA_KEY_FILE = "data.key"
COPIED_FILES = (SETTINGS_FILE, AUTHORITY_FILE, AUTHORITY_KEY_FILE)

LAST_BACKUP = "last-backup"
SCHEDULE_BEGAN = "backup-schedule-began"


class BackupSettings(SettingsTable):
    TABLE = "backups"

    every_hours: float = Field(6, gt=0, le=24 * 31)
    keep: int = Field(28, ge=1)
    # Relative to the controller's folder. It should lead to another disk.
    folder: Path = Path("backups")


def take_backup(controller: Controller, target: Path, actor: str) -> None:
    key, scratch = recipient(controller), controller.files("backup")
    with FileLock(scratch / "lock"):
        # A backup that was killed leaves its plain copy behind.
        for leftover in scratch.glob("plain-*"):
            shutil.rmtree(leftover)
        with tempfile.TemporaryDirectory(dir=scratch, prefix="plain-") as name:
            plain = Path(name)
            export(controller.database.engine, plain / DATABASE_FILE)
            (plain / DATA_KEY_FILE).write_bytes(controller.vault.data_key)
            for file in COPIED_FILES:
                shutil.copyfile(controller.folder / file, plain / file)
            envelope.wrap(plain, key, target)
    with controller.write() as db:
        record(db, actor, "backup.take", None, "fleet")


def take_if_due(controller: Controller) -> None:
    settings = controller.settings.table(BackupSettings)
    recipient(controller)
    with controller.write() as db:
        if read_fact(db, SCHEDULE_BEGAN) is None:
            write_fact(db, SCHEDULE_BEGAN, db.now.isoformat())
        if backup_age(db) < timedelta(hours=settings.every_hours):
            return
    folder, now = controller.folder / settings.folder, controller.clock.now()
    folder.mkdir(mode=0o700, exist_ok=True)
    take_backup(controller, folder / backup_name(now), CONTROLLER)
    with controller.write() as db:
        write_fact(db, LAST_BACKUP, now.isoformat())
    older = sorted(folder.glob("fleet-*.backup"))[: -settings.keep]
    for path in (*older, *folder.glob(".fleet-*.backup.*")):
        path.unlink()


def backed_up_at(db: Transaction) -> datetime:
    """The last scheduled backup or, before the first, the start of the schedule."""
    stored = read_fact(db, LAST_BACKUP) or read_fact(db, SCHEDULE_BEGAN)
    return datetime.fromisoformat(stored) if stored else db.now


def backup_age(db: Transaction) -> timedelta:
    return db.now - backed_up_at(db)
