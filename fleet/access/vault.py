"""Secrets at rest.

The master key, a file beside the database, wraps one data key, which seals everything else.
"""

import hashlib
import secrets
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from filelock import FileLock
from nacl.exceptions import CryptoError
from nacl.secret import SecretBox

from core.durable import write_durably
from core.errors import Refusal
from fleet.access.tables import Secret
from fleet.store.database import Database, Transaction

MASTER_KEY_FILE = "master.key"
DATA_KEY = "data-key"


def digest(token: str) -> str:
    """Tokens are long and random, so a fast hash protects them."""
    return hashlib.sha256(token.encode()).hexdigest()


class Vault:
    def __init__(self, folder: Path, database: Database) -> None:
        self._master_key_file = folder / MASTER_KEY_FILE
        self._database = database

    def create(self, db: Transaction, data_key: bytes | None = None) -> None:
        """Make a master key: for a new data key, or for that of a backup."""
        self.data_key = data_key or secrets.token_bytes(SecretBox.KEY_SIZE)
        self._store_master_keys(self._rewrap(db))

    def rotate_master_key(self) -> None:
        """The file holds both keys until the database has let go of the old one."""
        with FileLock(self._master_key_file.with_suffix(".lock")):
            self.derive("the present key must work")
            with self._database.write() as db:
                new = self._rewrap(db)
                self._store_master_keys(new, *self._master_key_file.read_text().split())
            self._store_master_keys(new)

    @cached_property
    def data_key(self) -> bytes:
        with self._database.read() as db:
            wrapped = db.get_one(Secret, DATA_KEY).sealed
        with suppress(OSError, ValueError):
            for master_key in self._master_key_file.read_text().split():
                with suppress(CryptoError):
                    return SecretBox(bytes.fromhex(master_key)).decrypt(wrapped)
        raise Refusal(f"{self._master_key_file} is missing or is not this database's master key")

    def _rewrap(self, db: Transaction) -> str:
        master_key = secrets.token_bytes(SecretBox.KEY_SIZE)
        db.merge(Secret(name=DATA_KEY, sealed=bytes(SecretBox(master_key).encrypt(self.data_key))))
        return master_key.hex()

    def _store_master_keys(self, *keys: str) -> None:
        write_durably(self._master_key_file, "".join(f"{key}\n" for key in keys))

    def derive(self, purpose: str) -> bytes:
        """A 32-byte key that is always the same for one purpose, and needs no storing."""
        return hashlib.blake2b(purpose.encode(), key=self.data_key, digest_size=32).digest()

    def seal(self, text: str) -> bytes:
        return bytes(SecretBox(self.data_key).encrypt(text.encode()))

    def unseal(self, sealed: bytes) -> str:
        return SecretBox(self.data_key).decrypt(sealed).decode()

    def put(self, db: Transaction, name: str, text: str) -> None:
        db.merge(Secret(name=name, sealed=self.seal(text)))

    def get(self, name: str) -> str | None:
        """Read afresh each time, so that a secret can be replaced while the controller runs."""
        with self._database.read() as db:
            secret = db.get(Secret, name)
        return self.unseal(secret.sealed) if secret else None

    def require(self, name: str) -> str:
        if (text := self.get(name)) is None:
            raise Refusal(f"the secret {name} is not set; run `fleet secret set {name}`")
        return text
