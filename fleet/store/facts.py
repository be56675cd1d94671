"""Single values that belong to the whole fleet."""

from sqlalchemy import delete
from sqlalchemy.orm import Mapped, Session, mapped_column

from fleet.store.answers import once_per_read
from fleet.store.base import Table

FROZEN = "frozen"


class Fact(Table):
    __tablename__ = "facts"

    name: Mapped[str] = mapped_column(primary_key=True)
    value: Mapped[str]


def read_fact(db: Session, name: str) -> str | None:
    fact = db.get(Fact, name)
    return fact.value if fact else None


def write_fact(db: Session, name: str, value: str | None) -> None:
    if value is None:
        db.execute(delete(Fact).where(Fact.name == name))
    else:
        db.merge(Fact(name=name, value=value))


@once_per_read
def is_frozen(db: Session) -> bool:
    return read_fact(db, FROZEN) is not None
