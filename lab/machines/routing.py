"""The cloud's routing tables, as pure functions of its wiring.

Each server has a link of its own to a router, and the routers check sources against these same
tables. So a server can send only from an address that is routed to it, as at Hetzner.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from ipaddress import IPv4Address

from lab.cloud.backend import PRIVATE_MTU, NetworkWiring, ServerWiring

PUBLIC_ROUTER = IPv4Address("172.31.1.1")
PUBLIC_MTU = 1500


@dataclass(frozen=True)
class Link:
    server_id: int
    network_id: int | None  # None is the public link.
    guest_name: str
    mac: str
    address: IPv4Address
    router: IPv4Address
    mtu: int
    # What DHCP routes through the router.
    reaches: str

    @property
    def name(self) -> str:
        return link_name(self.server_id)


def link_name(server_id: int) -> str:
    """The router's end of a server's link, in whichever network."""
    return f"s{server_id}"


def links(server_id: int, wiring: ServerWiring, networks: Mapping[int, NetworkWiring]) -> set[Link]:
    found = set()
    if address := wiring.primary_ip:
        mac = "96:00:" + address.packed.hex(":")
        found.add(
            Link(server_id, None, "eth0", mac, address, PUBLIC_ROUTER, PUBLIC_MTU, "0.0.0.0/0")
        )
    for slot, attachment in enumerate(wiring.attachments, start=7):
        ip_range = networks[attachment.network_id].ip_range
        found.add(
            Link(
                server_id,
                attachment.network_id,
                f"enp{slot}s0",
                attachment.mac,
                attachment.address,
                ip_range[1],
                PRIVATE_MTU,
                str(ip_range),
            )
        )
    return found


def public_routes(running: Mapping[int, ServerWiring]) -> dict[str, str]:
    """The next hop for each destination, in the words of `ip route`."""
    return {
        str(address): _next_hop(server_id, wiring.primary_ip)
        for server_id, wiring in running.items()
        if wiring.primary_ip
        for address in (wiring.primary_ip, *wiring.floating_ips)
    }


def private_routes(
    network_id: int, network: NetworkWiring, running: Mapping[int, ServerWiring]
) -> dict[str, str]:
    holders = {
        str(address): _next_hop(server_id, attachment.address)
        for server_id, wiring in running.items()
        for attachment in wiring.attachments
        if attachment.network_id == network_id
        for address in (attachment.address, *attachment.aliases)
    }
    return holders | {
        str(route.destination): holders[str(route.gateway)]
        for route in network.routes
        if str(route.gateway) in holders
    }


def _next_hop(server_id: int, address: IPv4Address) -> str:
    return f"via {address} dev {link_name(server_id)} onlink"
