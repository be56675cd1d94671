from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column

from fleet.store.base import Table, owned_by


class UsedKey(Table):
    """Only the token's holder can open the reply or check a guess against a digest."""

    __tablename__ = "idempotency_keys"

    token_id: Mapped[str] = mapped_column(owned_by("tokens.id"), primary_key=True)
    key_digest: Mapped[bytes] = mapped_column(primary_key=True)
    used_at: Mapped[datetime] = mapped_column(index=True)
    head_digest: Mapped[bytes]
    # None if the body was not read to its end.
    body_digest: Mapped[bytes | None]
    body_bytes: Mapped[int]
    # None if the write took effect but its reply was not kept.
    sealed_reply: Mapped[bytes | None]
