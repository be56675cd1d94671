"""Keeps the kernel's links and routes equal to the cloud's wiring."""

import asyncio

from lab.cloud.backend import NetworkWiring, ServerWiring
from lab.machines import dhcp, routing
from lab.machines.namespaces import become_router, inside, ip
from lab.machines.routing import Link


def server_namespace(server_id: int) -> str:
    return f"server-{server_id}"


def _router_namespace(network_id: int | None) -> str | None:
    return None if network_id is None else f"network-{network_id}"


class Fabric:
    """Each private network is a namespace that routes; the lab's internet routes the rest."""

    def __init__(self) -> None:
        self._networks: dict[int, NetworkWiring] = {}
        self._servers: dict[int, ServerWiring] = {}
        self._powered: set[int] = set()
        self._links: dict[Link, asyncio.DatagramTransport] = {}
        self._routes: dict[int | None, dict[str, str]] = {None: {}}
        self._changing = asyncio.Lock()

    async def wire_network(self, network_id: int, wiring: NetworkWiring) -> None:
        async with self._changing:
            namespace = _router_namespace(network_id)
            if network_id not in self._networks:
                await ip(None, [f"netns add {namespace}"])
                inside(namespace, become_router)
                self._routes[network_id] = {}
            # An address that nobody holds is silent; it does not follow the default route.
            await ip(namespace, ["link set lo up", f"route replace blackhole {wiring.ip_range}"])
            self._networks[network_id] = wiring
            await self._converge()

    async def delete_network(self, network_id: int) -> None:
        async with self._changing:
            if self._networks.pop(network_id, None):
                del self._routes[network_id]
                await ip(None, [f"netns delete {_router_namespace(network_id)}"])

    async def wire_server(self, server_id: int, wiring: ServerWiring) -> None:
        async with self._changing:
            self._servers[server_id] = wiring
            await self._converge()

    def forget_server(self, server_id: int) -> None:
        self._servers.pop(server_id, None)

    async def plug(self, server_id: int) -> None:
        """Make the server's namespace and links, for one boot."""
        async with self._changing:
            await ip(None, [f"netns add {server_namespace(server_id)}"])
            self._powered.add(server_id)
            await self._converge()

    async def unplug(self, server_id: int) -> None:
        async with self._changing:
            if server_id in self._powered:
                self._powered.remove(server_id)
                await self._converge()
                await ip(None, [f"netns delete {server_namespace(server_id)}"])

    async def _converge(self) -> None:
        running = {key: wiring for key, wiring in self._servers.items() if key in self._powered}
        wanted = {
            link
            for server_id, wiring in running.items()
            for link in routing.links(server_id, wiring, self._networks)
        }
        for link in self._links.keys() - wanted:
            await self._remove_link(link)
        for link in wanted - self._links.keys():
            await self._add_link(link)
        await self._set_routes(None, routing.public_routes(running))
        for network_id, network in self._networks.items():
            await self._set_routes(network_id, routing.private_routes(network_id, network, running))

    async def _add_link(self, link: Link) -> None:
        namespace = _router_namespace(link.network_id)
        guest = f"name {link.guest_name} address {link.mac} mtu {link.mtu}"
        await ip(
            namespace,
            [
                f"link add {link.name} mtu {link.mtu} type veth"
                f" peer {guest} netns {server_namespace(link.server_id)}",
                f"address add {link.router}/32 dev {link.name}",
                f"link set {link.name} addrgenmode none up",
            ],
        )
        self._links[link], _ = await asyncio.get_running_loop().create_datagram_endpoint(
            lambda: dhcp.Server(link), sock=inside(namespace, lambda: dhcp.listen(link))
        )

    async def _remove_link(self, link: Link) -> None:
        self._links.pop(link).close()
        await ip(_router_namespace(link.network_id), [f"link delete {link.name}"])
        # The kernel has dropped the link's routes with it.
        routes = self._routes[link.network_id].items()
        self._routes[link.network_id] = {
            destination: hop for destination, hop in routes if link.name not in hop.split()
        }

    async def _set_routes(self, network_id: int | None, wanted: dict[str, str]) -> None:
        installed = self._routes[network_id]
        removals = [f"route delete {destination}" for destination in installed.keys() - wanted]
        changes = [f"route replace {to} {hop}" for to, hop in wanted.items() - installed.items()]
        await ip(_router_namespace(network_id), [*removals, *changes])
        self._routes[network_id] = wanted
