"""What the API stand-in needs from whatever runs its servers.

The stand-in keeps every rule (names, locks, quotas, who gets which address); a backend only does
as it is told. Calls come from one event loop, and those about one server never overlap. An
exception fails the action that made the call, with the exception's text as its message.
"""

from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network
from typing import Protocol, runtime_checkable

PRIVATE_MTU = 1450


@dataclass(frozen=True)
class Route:
    destination: IPv4Network
    gateway: IPv4Address  # A server's address or alias; nobody may hold it at the moment.


@dataclass(frozen=True)
class NetworkWiring:
    """A routed private network. Different networks may have the same range."""

    ip_range: IPv4Network  # The router has the first address.
    routes: tuple[Route, ...] = ()


@dataclass(frozen=True)
class Attachment:
    network_id: int
    address: IPv4Address
    mac: str
    aliases: tuple[IPv4Address, ...] = ()


@dataclass(frozen=True)
class ServerWiring:
    """The addresses that reach a server, which are also the ones that it may send from."""

    primary_ip: IPv4Address | None = None
    floating_ips: tuple[IPv4Address, ...] = ()
    attachments: tuple[Attachment, ...] = ()


@dataclass(frozen=True)
class ServerSpec:
    id: int  # Also cloud-init's instance id.
    name: str
    image_id: int  # From `Cloud.add_image` or `Backend.snapshot`, or the stock image's.
    user_data: str


class Backend(Protocol):
    async def create(self, server: ServerSpec) -> None:
        """Make the server's disk from its image, which may be deleted afterwards. It stays off."""

    async def start(self, server_id: int) -> None:
        """Power a stopped server on, as last wired. Returns without waiting for the boot."""

    async def shut_down(self, server_id: int) -> None:
        """Press the power button and return at once; the guest may take its time."""

    async def power_off(self, server_id: int) -> None:
        """Cut the power, if it is on. Returns when the server is off."""

    def is_running(self, server_id: int) -> bool:
        """Asked for every reply that shows the server, so it must be cheap. False if unknown."""

    async def delete(self, server_id: int) -> None:
        """Remove the disk and wiring of a stopped server, also after a failed `create`."""

    async def snapshot(self, server_id: int, image_id: int) -> None:
        """Copy the disk of a server, running or not, as a new image."""

    async def delete_image(self, image_id: int) -> None:
        """Remove an image. Servers made from it keep working."""

    async def wire_network(self, network_id: int, wiring: NetworkWiring) -> None:
        """Create the network, or make it match. Comes before any attachment to it."""

    async def delete_network(self, network_id: int) -> None:
        """Remove a network that no server is wired to any more."""

    async def wire_server(self, server_id: int, wiring: ServerWiring) -> None:
        """Make a created server, running or not, match.

        A moving address is first taken from its old holder and then given to the new one.
        """


@runtime_checkable
class RescuingBackend(Protocol):
    """A backend that can also boot Hetzner's rescue system."""

    async def start_rescue(self, server_id: int, authorized_keys: list[str]) -> None:
        """As `start`, but the server runs an SSH server for root instead of what is on its disk."""
