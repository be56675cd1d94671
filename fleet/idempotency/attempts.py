"""One request that carries a key, and what is remembered of it.

The key is written in the same transaction as the request's first write. So whenever the
controller dies, either nothing happened and a repeat runs afresh, or the key is there and a
repeat does nothing.
"""

import hashlib
from contextvars import ContextVar
from datetime import timedelta

from nacl.secret import SecretBox
from pydantic import BaseModel, ConfigDict
from sqlalchemy import delete, event

from fleet.access.tables import Token
from fleet.controller import Controller
from fleet.errors import Unavailable
from fleet.idempotency.tables import UsedKey
from fleet.store.database import Transaction

KEYS_KEPT_FOR = timedelta(hours=24)


class Reply(BaseModel):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    status: int
    headers: list[tuple[bytes, bytes]]
    body: bytes = b""


class Attempt:
    def __init__(
        self, controller: Controller, token_id: str, token: str, key: str, head: str
    ) -> None:
        """`head` is everything but the body that makes this request the one it is."""
        self._controller = controller
        self._secret = hashlib.blake2b(
            token.encode(),
            key=controller.vault.derive("idempotency"),
            digest_size=SecretBox.KEY_SIZE,
        ).digest()
        self.row_id = (token_id, self._hash(b"key", key).digest())
        self._head_digest = self._hash(b"head", head).digest()
        self._body_hash = self._hash(b"body")
        self.body_bytes = 0
        self.body_ended = False
        self.took_effect = False
        self.over = False

    def see_body(self, chunk: bytes, *, last: bool) -> None:
        self._body_hash.update(chunk)
        self.body_bytes += len(chunk)
        self.body_ended = last

    def earlier(self) -> UsedKey | None:
        with self._controller.read() as db:
            return db.get(UsedKey, self.row_id)

    def repeats(self, earlier: UsedKey) -> bool:
        same_body = earlier.body_digest in (None, self._body_digest())
        return same_body and earlier.head_digest == self._head_digest

    def open_reply(self, sealed: bytes) -> Reply:
        return Reply.model_validate_json(SecretBox(self._secret).decrypt(sealed))

    def claim(self, db: Transaction) -> None:
        if db.get(UsedKey, self.row_id):
            raise Unavailable(
                "another request with this idempotency key came first; repeat this one"
            )
        db.add(self._row(db, None))
        db.effects.insert(0, self._note_effect)

    def remember(self, reply: Reply | None) -> None:
        box = SecretBox(self._secret)
        sealed = bytes(box.encrypt(reply.model_dump_json().encode())) if reply else None
        with self._controller.write() as db:
            if db.get(Token, self.row_id[0]):
                db.merge(self._row(db, sealed))

    def _note_effect(self) -> None:
        self.took_effect = True

    def _row(self, db: Transaction, sealed_reply: bytes | None) -> UsedKey:
        return UsedKey(
            token_id=self.row_id[0],
            key_digest=self.row_id[1],
            used_at=db.now,
            head_digest=self._head_digest,
            body_digest=self._body_digest(),
            body_bytes=self.body_bytes,
            sealed_reply=sealed_reply,
        )

    def _body_digest(self) -> bytes | None:
        return self._body_hash.digest() if self.body_ended else None

    def _hash(self, purpose: bytes, text: str = "") -> hashlib.blake2b:
        return hashlib.blake2b(text.encode(), key=self._secret, person=purpose, digest_size=32)


current_attempt: ContextVar[Attempt | None] = ContextVar("current_attempt", default=None)


@event.listens_for(Transaction, "before_commit")
def _claim_with_the_first_write(db: Transaction) -> None:
    # Tasks that a request starts inherit its context, and may outlive it.
    attempt = current_attempt.get()
    if attempt and not attempt.took_effect and not attempt.over:
        attempt.claim(db)


def forget_old_keys(controller: Controller) -> None:
    with controller.write() as db:
        db.execute(delete(UsedKey).where(UsedKey.used_at < db.now - KEYS_KEPT_FOR))
