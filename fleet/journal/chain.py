"""One chain of entries for each customer, and one for the fleet.

Each entry is sealed together with the one before it, with a key that the database alone does not
give away.
"""

import hmac
import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from pydantic_core import to_jsonable_python
from sqlalchemy import Row, func, select

from fleet.journal.tables import Entry, Head
from fleet.store.database import Transaction

if TYPE_CHECKING:
    from fleet.controller import Controller

FLEET_CHAIN = "fleet"
CONTROLLER = "controller"
_REHEARSAL = "rehearsal"

_canonical = json.JSONEncoder(sort_keys=True).encode


class Sealer:
    def __init__(self, db: Transaction) -> None:
        self._key = db.controller.vault.derive("journal")

    def entry(self, entry: Entry | Row[*tuple[Any, ...]], previous: str) -> str:
        facts = (entry.at.timestamp(), entry.actor, entry.action, entry.target, entry.details)
        return self._seal(previous, entry.chain, entry.customer_id, entry.number, *facts)

    def head(self, chain: str, last_seal: str) -> str:
        return self._seal("head", chain, last_seal)

    def _seal(self, *parts: object) -> str:
        return hmac.digest(self._key, _canonical(parts).encode(), "sha256").hex()


@contextmanager
def rehearsal(controller: "Controller") -> Iterator[Transaction]:
    """A write transaction that is always rolled back, and so needs no entries."""
    with controller.write() as db:
        db.info[_REHEARSAL] = True
        yield db
        db.rollback()
        db.effects.clear()


def record(
    db: Transaction,
    actor: str,
    action: str,
    customer_id: str | None,
    target: str,
    **details: object,
) -> None:
    """`action` is `noun.verb`. Details never hold a secret or an employee's own text."""
    if _REHEARSAL in db.info:
        return
    chain, seal = customer_id or FLEET_CHAIN, Sealer(db)
    head = db.get(Head, chain) or Head(chain=chain, customer_id=customer_id, number=0, last_seal="")
    if head.seal != seal.head(chain, head.last_seal):
        # A new chain, or a forged end: sealing onto that would make the forgery look genuine.
        highest = db.scalar(select(func.max(Entry.number)).where(Entry.chain == chain))
        head.number, head.last_seal = highest or 0, ""
    entry = Entry(
        customer_id=customer_id,
        chain=chain,
        number=head.number + 1,
        at=db.now,
        actor=actor,
        action=action,
        target=target,
        details=to_jsonable_python(details),
    )
    entry.seal = seal.entry(entry, head.last_seal)
    head.number, head.last_seal = entry.number, entry.seal
    head.seal = seal.head(chain, entry.seal)
    db.add_all([entry, head])
    db.flush()


def find_tampering(db: Transaction, chain: str) -> Iterator[str]:
    previous, expected, seal = "", 1, Sealer(db)
    entries = select(Entry.__table__).where(Entry.chain == chain).order_by(Entry.number)
    for entry in db.execute(entries.execution_options(yield_per=1000)):
        if entry.number != expected:
            yield f"entries are missing before number {entry.number}"
        elif entry.seal != seal.entry(entry, previous):
            yield f"entry {entry.number} was altered"
        previous, expected = entry.seal, entry.number + 1
    head = db.get(Head, chain)
    if head is None or head.seal != seal.head(chain, previous):
        yield f"entries are missing after number {expected - 1}"
