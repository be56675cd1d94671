from datetime import datetime
from enum import StrEnum

from sqlalchemy.orm import Mapped, mapped_column

from fleet.store.base import CustomerId, Table


class Scope(StrEnum):
    OPERATOR = "operator"
    WORKSPACE = "workspace"
    PERSON = "person"
    READ_ONLY = "read-only"


class Token(Table):
    __tablename__ = "tokens"

    id: Mapped[str] = mapped_column(primary_key=True)
    # Who holds it: the journal's actor for operator and person tokens.
    name: Mapped[str]
    scope: Mapped[Scope]
    customer_id: Mapped[CustomerId | None]
    digest: Mapped[str] = mapped_column(unique=True)
    created_at: Mapped[datetime]
    expires_at: Mapped[datetime]
    revoked_at: Mapped[datetime | None]
    # False after a restore: it may have been revoked since the backup was made.
    confirmed: Mapped[bool] = mapped_column(default=True)


class Secret(Table):
    __tablename__ = "secrets"

    name: Mapped[str] = mapped_column(primary_key=True)
    sealed: Mapped[bytes]
