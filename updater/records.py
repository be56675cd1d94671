"""What the update agent keeps on the disk, where every release of the product finds it."""

import logging
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from pydantic import BaseModel

from core.durable import write_durably
from core.errors import Refusal
from core.link.updates import SignedText
from updater.trust import Keyring, change_keys

log = logging.getLogger(__name__)


class PinnedKeys:
    """The trusted keys. The bootstrap file's are used once, at first boot."""

    def __init__(self, root: Path, first_keys: list[str]) -> None:
        self._file = root / "keyring.json"
        self.keyring = self._stored() or Keyring.of(first_keys)
        self._save()

    def follow(self, changes: list[SignedText], now: datetime) -> None:
        self.keyring = follow_changes(self.keyring, changes, now)
        self._save()

    def _stored(self) -> Keyring | None:
        return Keyring.model_validate_json(self._file.read_bytes()) if self._file.exists() else None

    def _save(self) -> None:
        """Compared with the disk, so that a revocation that met a full one is stored later."""
        if self.keyring != self._stored():
            _save(self._file, self.keyring)


def follow_changes(keyring: Keyring, changes: list[SignedText], now: datetime) -> Keyring:
    for change in changes:
        # The whole history is sent each time, so most of it is old news.
        with suppress(Refusal):
            keyring = change_keys(change.text, change.signature, keyring, now)
    return keyring


class Diary(BaseModel, extra="allow"):
    """Fields that a later release adds survive a rollback."""

    reported_outcome: int = 0
    last_chat: datetime | None = None
    last_system_update: datetime | None = None
    _file: Path

    @classmethod
    def read(cls, root: Path) -> "Diary":
        file = root / "diary.json"
        diary = cls.model_validate_json(file.read_bytes()) if file.exists() else cls()
        diary._file = file
        return diary

    def save(self) -> None:
        _save(self._file, self)


def _save(file: Path, record: BaseModel) -> None:
    try:
        write_durably(file, record.model_dump_json())
    except OSError as error:
        # A full disk must not stop the product; the record still holds in memory.
        log.warning("cannot save %s: %s", file, error)
