"""One chain of entries for each customer, and one for the fleet.

Each entry is sealed together with the one before it, with a key that the database alone does not
give away.
"""

import hmac
import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from pydantic_core import to_jsonable_python
from sqlalchemy import func, select

from fleet.journal.tables import Entry, Head
from fleet.store.database import Transaction

if TYPE_CHECKING:
    from fleet.controller import Controller

FLEET_CHAIN = "fleet"
CONTROLLER = "controller"
_REHEARSAL = "rehearsal"


def _seal(db: Transaction, *parts: object) -> str:
    content = json.dumps(parts, sort_keys=True).encode()
    return hmac.digest(db.controller.vault.derive("journal"), content, "sha256").hex()


def _seal_entry(db: Transaction, entry: Entry, previous: str) -> str:
    facts = (entry.at.timestamp(), entry.actor, entry.action, entry.target, entry.details)
    return _seal(db, previous, entry.chain, entry.customer_id, entry.number, *facts)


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
    chain = customer_id or FLEET_CHAIN
    head = db.get(Head, chain) or Head(chain=chain, customer_id=customer_id, number=0, last_seal="")
    if head.seal != _seal(db, "head", chain, head.last_seal):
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
    entry.seal = _seal_entry(db, entry, head.last_seal)
    head.number, head.last_seal = entry.number, entry.seal
    head.seal = _seal(db, "head", chain, entry.seal)
    db.add_all([entry, head])
    db.flush()


def find_tampering(db: Transaction, chain: str) -> Iterator[str]:
    previous, expected = "", 1
    entries = select(Entry).where(Entry.chain == chain).order_by(Entry.number)
    for entry in db.scalars(entries.execution_options(yield_per=1000)):
        if entry.number != expected:
            yield f"entries are missing before number {entry.number}"
        elif entry.seal != _seal_entry(db, entry, previous):
            yield f"entry {entry.number} was altered"
        previous, expected = entry.seal, entry.number + 1
    head = db.get(Head, chain)
    if head is None or head.seal != _seal(db, "head", chain, previous):
        yield f"entries are missing after number {expected - 1}"
