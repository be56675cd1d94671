from sqlalchemy import select

from fleet.store.base import Table


def everything_stored(api):
    """Every row, as text; on SQLite also the files, with their free pages and write-ahead log."""
    with api.controller.read() as db:
        rows = [
            tuple(row)
            for table in Table.metadata.sorted_tables
            for row in db.execute(select(table))
        ]
    files = b"".join(path.read_bytes() for path in api.folder.glob("*.db*"))
    return repr(rows) + files.decode(errors="replace")
