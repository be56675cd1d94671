"""Secrets at rest.

The master key, a file beside the database, wraps one data key, which seals everything else.
"""

import hashlib
import secrets
from functools import cached_property
from pathlib import Path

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

    def create(self, db: Transaction) -> None:
        master_key = secrets.token_bytes(SecretBox.KEY_SIZE)
        write_durably(self._master_key_file, master_key.hex() + "\n")
        self._data_key = secrets.token_bytes(SecretBox.KEY_SIZE)
        db.add(Secret(name=DATA_KEY, sealed=bytes(SecretBox(master_key).encrypt(self._data_key))))

    @cached_property
    def _data_key(self) -> bytes:
        with self._database.read() as db:
            wrapped = db.get_one(Secret, DATA_KEY).sealed
        try:
            return SecretBox(bytes.fromhex(self._master_key_file.read_text())).decrypt(wrapped)
        except (OSError, ValueError, CryptoError):
            raise Refusal(
                f"{self._master_key_file} is missing or is not this database's master key"
            ) from None

    def derive(self, purpose: str) -> bytes:
        """A 32-byte key that is always the same for one purpose, and needs no storing."""
        return hashlib.blake2b(purpose.encode(), key=self._data_key, digest_size=32).digest()

    def seal(self, text: str) -> bytes:
        return bytes(SecretBox(self._data_key).encrypt(text.encode()))

    def unseal(self, sealed: bytes) -> str:
        return SecretBox(self._data_key).decrypt(sealed).decode()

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
