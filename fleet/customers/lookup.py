from sqlalchemy import or_, select

from fleet.access.caller import Caller
from fleet.customers.tables import Customer
from fleet.errors import NotFound
from fleet.names import folded
from fleet.store.database import Transaction


def find_customer(db: Transaction, caller: Caller, reference: str) -> Customer:
    """By name or id. Another's customer looks exactly like one that does not exist."""
    wanted = folded(reference)
    found = db.scalar(
        select(Customer).where(
            or_(Customer.name == wanted, Customer.id == wanted), caller.own(Customer.id)
        )
    )
    if found is None:
        raise NotFound(f"there is no customer {reference[:60]!r}; see `fleet customer list`")
    return found
