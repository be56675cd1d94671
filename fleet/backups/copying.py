"""The database as one SQLite file, whichever engine it comes from or goes to."""

from pathlib import Path

import sqlalchemy as sa

from fleet.store.base import Table
from fleet.store.database import READ_ONLY
from fleet.store.schema import migrate

BATCH_ROWS = 2000

_SQLITE_COUNTER = sa.text("SELECT seq FROM sqlite_sequence WHERE name = :table")


def file_engine(path: Path) -> sa.Engine:
    return sa.create_engine(f"sqlite:///{path}", poolclass=sa.NullPool, hide_parameters=True)


def export(source: sa.Engine, path: Path) -> None:
    """The state at one instant. Writers go on meanwhile."""
    if source.name == "sqlite":
        with source.connect() as connection:
            connection.exec_driver_sql("VACUUM INTO ?", (str(path),))
    else:
        migrate(target := file_engine(path))
        copy_rows(source, target)


def copy_rows(source: sa.Engine, target: sa.Engine) -> None:
    """Both have this release's schema, and the target is empty. It gets all rows or none."""
    with source.connect() as reading, target.begin() as writing:
        reading.exec_driver_sql(READ_ONLY[source.name])
        for table in Table.metadata.sorted_tables:
            columns = [sa.column(column.name, _keeping_null(column)) for column in table.columns]
            insert = sa.table(table.name, *columns).insert()
            rows = reading.execute(table.select().execution_options(yield_per=BATCH_ROWS))
            for batch in rows.mappings().partitions():
                writing.execute(insert, [dict(row) for row in batch])
            if target.name == "postgresql" and (key := table.autoincrement_column) is not None:
                promised = reading.scalar(_SQLITE_COUNTER, {"table": table.name}) or 1
                count_on_from(writing, table, max(promised, writing.scalar(sa.func.max(key)) or 1))


def count_on_from(connection: sa.Connection, table: sa.Table, number: int) -> None:
    """The table's next row gets a number above this one."""
    assert table.autoincrement_column is not None
    if connection.engine.name == "postgresql":
        sequence = sa.func.pg_get_serial_sequence(table.name, table.autoincrement_column.name)
        connection.execute(sa.func.setval(sequence, number).select())
    else:
        connection.exec_driver_sql("DELETE FROM sqlite_sequence WHERE name = ?", (table.name,))
        connection.exec_driver_sql(
            "INSERT INTO sqlite_sequence VALUES (?, ?)", (table.name, number)
        )


def _keeping_null(column: sa.Column[object]) -> sa.types.TypeEngine[object]:
    return sa.JSON(none_as_null=True) if isinstance(column.type, sa.JSON) else column.type
