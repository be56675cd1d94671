"""Brings a database to this release's schema.

A release adds at most one migration, which the release before it can live with. So a controller
that finds the schema one ahead has been rolled back, and carries on.
"""

from pathlib import Path

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory

from core.errors import Refusal


def alembic_config(connection: sa.Connection) -> Config:
    config = Config(attributes={"connection": connection})
    folder = Path(__file__).with_name("migrations")
    config.set_main_option("script_location", str(folder).replace("%", "%%"))
    return config


def migrate(engine: sa.Engine) -> None:
    try:
        connection = engine.connect()
    except sa.exc.OperationalError as error:
        raise Refusal(f"cannot open the database: {str(error.orig).splitlines()[0]}") from None
    with connection:
        if engine.name == "sqlite":
            # SQLite alters a table by replacing it, which would cascade to the rows that it owns.
            connection.exec_driver_sql("PRAGMA foreign_keys = OFF")
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        config = alembic_config(connection)
        own = int(ScriptDirectory.from_config(config).get_current_head() or 0)
        stored = int(MigrationContext.configure(connection).get_current_revision() or 0)
        if stored > own + 1:
            raise Refusal(
                f"the database is at schema {stored} and this release knows {own}; a controller "
                "can be rolled back by one release only"
            )
        if stored < own:
            command.upgrade(config, "head")
        connection.commit()
        # Its foreign keys are off, so it must not go back into the pool.
        connection.invalidate()
