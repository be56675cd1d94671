import json
from datetime import datetime
from typing import Annotated, Any

from fastapi import Query
from pydantic import AwareDatetime, BaseModel
from sqlalchemy import Text, cast, or_, select

from fleet.customers.lookup import find_customer
from fleet.customers.tables import Customer
from fleet.journal.chain import FLEET_CHAIN, find_tampering
from fleet.journal.tables import Entry
from fleet.routing import Anyone, TheController, View, api_router

router = api_router("journal")


class EntryView(View):
    id: int
    at: datetime
    actor: str
    action: str
    target: str
    details: dict[str, Any]


class ChainCheck(BaseModel):
    name: str
    faults: list[str]


@router.get("/journal")
def search_journal(
    controller: TheController,
    caller: Anyone,
    customer: str | None = None,
    text: Annotated[str | None, Query(max_length=200)] = None,
    since: AwareDatetime | None = None,
    before_id: Annotated[int | None, Query(ge=0, lt=2**63)] = None,
    limit: Annotated[int, Query(ge=1, le=10_000)] = 50,
) -> list[EntryView]:
    """Newest first. `text` is looked for in the actor, action, target and details."""
    query = select(Entry).where(caller.own(Entry.customer_id))
    if text:
        columns = (Entry.actor, Entry.action, Entry.target)
        found = [column.icontains(text, autoescape=True) for column in columns]
        # The details are stored as JSON, which escapes quotes and every letter beyond ASCII.
        found.append(cast(Entry.details, Text).icontains(json.dumps(text)[1:-1], autoescape=True))
        query = query.where(or_(*found))
    if since:
        query = query.where(Entry.at >= since)
    if before_id is not None:
        query = query.where(Entry.id < before_id)
    with controller.read() as db:
        if customer:
            query = query.where(Entry.customer_id == find_customer(db, caller, customer).id)
        rows = db.scalars(query.order_by(Entry.id.desc()).limit(limit))
        return [EntryView.model_validate(row) for row in rows]


@router.get("/journal/verify")
def verify_journal(
    controller: TheController, caller: Anyone, customer: str | None = None
) -> list[ChainCheck]:
    with controller.read() as db:
        customers = select(Customer.name, Customer.id).where(caller.own(Customer.id))
        if customer:
            customers = customers.where(Customer.id == find_customer(db, caller, customer).id)
        chains = [(name, chain) for name, chain in db.execute(customers.order_by(Customer.name))]
        if caller.customer_id is None and not customer:
            chains.insert(0, ("(the fleet)", FLEET_CHAIN))
        return [
            ChainCheck(name=name, faults=list(find_tampering(db, chain))) for name, chain in chains
        ]
