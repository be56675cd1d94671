"""What a new machine is told through its user-data.

User-data stays readable for the server's life, so the only secret in it is a single-use token.
"""

from enum import StrEnum
from ipaddress import IPv4Address, IPv4Network
from pathlib import Path

from pydantic import BaseModel

BOOTSTRAP_FILE = Path("/etc/fleet/bootstrap.json")

# The computer's firewall keeps these source ports for the daemon; the gateway relies on that.
DAEMON_PORTS = range(61000, 65536)


class MachineKind(StrEnum):
    COMPUTER = "computer"
    GATEWAY = "gateway"
    HELPER = "helper"


def router_address(network: IPv4Network) -> IPv4Address:
    """The cloud's router: every packet on the private network passes it."""
    return network[1]


def gateway_address(network: IPv4Network) -> IPv4Address:
    """The alias that the active gateway holds: the next hop, resolver and time server.

    It is the last address, because the cloud hands servers the first free ones.
    """
    return network[-2]


class Bootstrap(BaseModel):
    machine_id: str
    kind: MachineKind
    controller_url: str
    controller_ca: str
    enrolment_token: str
    network: IPv4Network
    ssh_user_ca: str
    release_keys: list[str] = []
    # Gateways only.
    public_address: IPv4Address | None = None
    resolvers: list[IPv4Address] = []
    time_servers: list[str] = []
