"""Alembic runs this with the connection that `fleet.store.schema` gives it."""

from typing import Literal

from alembic import context

from fleet.store.base import Table, UtcDateTime


def _render(kind: str, item: object, _: object) -> str | Literal[False]:
    """A migration must not depend on code that later releases may change."""
    return "sa.DateTime()" if kind == "type" and isinstance(item, UtcDateTime) else False


context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=Table.metadata,
    render_as_batch=True,
    render_item=_render,
)
with context.begin_transaction():
    context.run_migrations()
