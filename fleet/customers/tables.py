from datetime import datetime
from enum import StrEnum
from ipaddress import IPv4Address, IPv4Network

from sqlalchemy.orm import Mapped, mapped_column

from fleet.store.base import Table

NETWORK_SLOTS = 1 << 16


class CustomerState(StrEnum):
    ADDING = "adding"
    READY = "ready"
    DELETING = "deleting"


class Customer(Table):
    __tablename__ = "customers"

    id: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(unique=True)
    state: Mapped[CustomerState]
    locked: Mapped[bool] = mapped_column(default=False)
    wants_standby: Mapped[bool]
    # Where "the customer's day" begins and ends.
    time_zone: Mapped[str]
    # Picks the customer's own /24 out of 10.0.0.0/8.
    slot: Mapped[int] = mapped_column(unique=True)
    # The Hetzner project that holds everything of the customer's.
    project: Mapped[str]
    network_id: Mapped[int | None]
    floating_ip_id: Mapped[int | None]
    public_address: Mapped[str | None]
    # The gateway to which the cloud was last seen to deliver both of the customer's addresses.
    addresses_at: Mapped[str | None]
    created_at: Mapped[datetime]

    @property
    def network(self) -> IPv4Network:
        return IPv4Network((IPv4Address("10.0.0.0") + (self.slot << 8), 24))
