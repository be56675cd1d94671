"""Brings a database to this release's schema."""

import sqlalchemy as sa

from fleet.store.base import Table
from fleet.subject import load_subjects


def migrate(engine: sa.Engine) -> None:
    load_subjects()
    Table.metadata.create_all(engine)
