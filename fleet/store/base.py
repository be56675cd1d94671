"""What every table is made from."""

import secrets
from datetime import UTC, datetime
from enum import Enum
from typing import Annotated, Any, ClassVar

import sqlalchemy as sa
from sqlalchemy.orm import DeclarativeBase, mapped_column


class UtcDateTime(sa.TypeDecorator[datetime]):
    """SQLite drops time zones, so both databases hold UTC without one."""

    impl = sa.DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


class Table(DeclarativeBase):
    metadata = sa.MetaData(
        naming_convention={
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "pk": "pk_%(table_name)s",
        }
    )
    type_annotation_map: ClassVar = {
        datetime: UtcDateTime,
        # SQLite numbers rows itself only in a column declared INTEGER, which has 64 bits there.
        int: sa.BigInteger().with_variant(sa.Integer, "sqlite"),
        str: sa.Text,
        dict[str, Any]: sa.JSON,
        list[str]: sa.JSON,
        Enum: sa.Enum(
            Enum, native_enum=False, length=40, values_callable=lambda e: [m.value for m in e]
        ),
    }


def owned_by(column: str) -> sa.ForeignKey:
    """The row goes with its owner: this is how deleting a customer leaves nothing behind."""
    return sa.ForeignKey(column, ondelete="CASCADE")


CustomerId = Annotated[str, mapped_column(owned_by("customers.id"), index=True)]
EmployeeId = Annotated[str, mapped_column(owned_by("employees.id"), index=True)]


def new_id(prefix: str) -> str:
    """Names have no underscore, so an id is never taken for one."""
    return f"{prefix}_{secrets.token_hex(6)}"
