"""What the controller and a gateway say to each other."""

from datetime import datetime
from ipaddress import IPv4Address, IPv4Network

from pydantic import BaseModel

from core.link.messages import Call, Done, Message, Note, Report, Section
from core.policy.refusals import Attempt, Reason


class ClientPolicy(BaseModel):
    """What one address may reach. Entries are as `core.policy.sites.normalise_entry` gives them."""

    owner: str  # Opaque to the gateway, which books this address's records to it.
    sites: list[str] = []
    daemon_sites: list[str] = []  # Only from the daemon's ports, even if `sites` covers them.


class GatewayPolicy(Section):
    """Applied means on disk and enforced, on open connections too."""

    clients: dict[IPv4Address, ClientPolicy] = {}
    public_ranges: list[IPv4Network] = []


class SiteUse(BaseModel):
    minute: datetime
    owner: str
    site: str  # The name dialled; its wildcard, once an owner has used very many in a minute.
    connections: int
    bytes_sent: int  # By the computer.
    bytes_received: int


class RefusedName(BaseModel):
    minute: datetime
    owner: str
    name: str  # A valid host name or an address; empty if there was none, or too many.
    attempt: Attempt
    reason: Reason
    count: int


class Traffic(Report):
    """Amounts to add to earlier ones: a minute is spread over several reports.

    A gateway that dies just as it queues a report queues it again, so a report with the same
    `batch` as that machine's previous one is to be skipped.
    """

    batch: str
    used: list[SiteUse] = []
    refused: list[RefusedName] = []


class FlushTraffic(Call[Done]):
    """Queue a report of everything up to now, rather than within a few seconds."""


class Stranger(Note):
    """An address that the policy does not name has knocked. At most one a second for each."""

    address: IPv4Address


class Egress(Message):
    works: bool
    detail: str


class CheckEgress(Call[Egress]):
    """Can the gateway reach the controller's port from the customer's public address?"""
