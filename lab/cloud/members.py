"""Operations on a server's place in a network: its address and its aliases."""

from collections.abc import Iterable
from ipaddress import IPv4Address

from pydantic import Field

from lab.cloud.cloud import Cloud
from lab.cloud.errors import ApiError, invalid, over_quota
from lab.cloud.operations import Call, Input, Operations, started
from lab.cloud.resources import Action, Member, Network, Server
from lab.cloud.views import Json

PLACES_A_NETWORK = 100
NETWORKS_A_SERVER = 3
ALIASES_A_SERVER = 5

operation = Operations()


class InNetwork(Input):
    network: int


class Aliases(InNetwork):
    alias_ips: tuple[IPv4Address, ...] = Field(max_length=ALIASES_A_SERVER)


class NewMember(Aliases):
    ip: IPv4Address | None = None
    alias_ips: tuple[IPv4Address, ...] = Field((), max_length=ALIASES_A_SERVER)


@operation("POST", "/servers/{id}/actions/attach_to_network")
def attach_to_network(cloud: Cloud, call: Call) -> Json:
    order = call.read(NewMember)
    server, network = cloud.servers[call.id], cloud.networks[order.network]
    server.require_idle()
    require_place(server, network, [member.network for member in server.members.values()])
    member = Member(server, network)
    _claim(member, (order.ip, *order.alias_ips) if order.ip else order.alias_ips)
    return started(attach(cloud, member, order.ip, order.alias_ips))


@operation("POST", "/servers/{id}/actions/detach_from_network")
def detach_from_network(cloud: Cloud, call: Call) -> Json:
    member = _idle_member(cloud, call.id, call.read(InNetwork).network)
    member.status = "detaching"

    async def work() -> None:
        member.leave()
        await cloud.wire(member.server)

    resources = [member.server, member.network]
    return started(cloud.act(call.operation, resources, work, undo=lambda: _fail(member)))


@operation("POST", "/servers/{id}/actions/change_alias_ips")
def change_alias_ips(cloud: Cloud, call: Call) -> Json:
    order = call.read(Aliases)
    member = _idle_member(cloud, call.id, order.network)
    _claim(member, order.alias_ips)
    member.status = "updating"

    async def work() -> None:
        # An alias that is given up stays out of others' reach until the backend has let it go.
        member.claimed, member.aliases = member.aliases, order.alias_ips
        await cloud.wire(member.server)
        member.claimed, member.status = (), "ok"

    resources = [member.server, member.network]
    return started(cloud.act(call.operation, resources, work, undo=lambda: _fail(member)))


def require_place(server: Server, network: Network, others: list[Network]) -> None:
    if network in others:
        raise ApiError("server_already_attached", "the server is already attached to the network")
    if any(other.ip_range.overlaps(network.ip_range) for other in others):
        raise ApiError("networks_overlap", "the range overlaps one of the server's networks")
    if network.zone != server.location.network_zone or not network.subnets:
        raise ApiError("no_subnet_available", "the network has no subnet in the server's zone")
    if len(others) >= NETWORKS_A_SERVER:
        raise over_quota("networks_per_server_limit")
    if len(network.members) >= PLACES_A_NETWORK:
        raise over_quota("resources_per_network_limit")


def attach(
    cloud: Cloud,
    member: Member,
    address: IPv4Address | None = None,
    aliases: tuple[IPv4Address, ...] = (),
    after: Action | None = None,
) -> Action:
    """The place is taken at once; the address is chosen, and shown, only when the action runs."""

    async def work() -> None:
        member.address = address or _lowest_free(member.network)
        member.aliases, member.claimed = aliases, ()
        await cloud.wire(member.server)
        member.status = "ok"

    member.join()
    resources = [member.server, member.network]
    return cloud.act("attach_to_network", resources, work, undo=member.leave, after=after)


def _idle_member(cloud: Cloud, server_id: int, network_id: int) -> Member:
    server, network = cloud.servers[server_id], cloud.networks[network_id]
    server.require_idle()
    if network.id not in server.members:
        raise ApiError("server_not_attached_to_network", "the server is not in this network")
    return server.members[network.id]


def _claim(member: Member, addresses: tuple[IPv4Address, ...]) -> None:
    network = member.network
    taken = _taken(network, (other for other in network.members.values() if other is not member))
    if len(set(addresses)) < len(addresses):
        raise invalid("alias_ips", "an address is given twice")
    for address in addresses:
        if address in taken or address == member.address or not network.subnet_of(address):
            raise ApiError("ip_not_available", f"{address} is not available")
    member.claimed = addresses


def _lowest_free(network: Network) -> IPv4Address:
    taken = _taken(network, network.members.values())
    for subnet in network.subnets:
        for address in subnet.hosts():
            if address not in taken:
                return address
    raise ApiError("no_subnet_available", "no address is left in the network")


def _taken(network: Network, members: Iterable[Member]) -> set[IPv4Address | None]:
    edges = {edge for subnet in network.subnets for edge in (subnet[0], subnet[-1])}
    held = {
        each for member in members for each in (member.address, *member.aliases, *member.claimed)
    }
    return {network.ip_range[1], *edges, *held}


def _fail(member: Member) -> None:
    member.claimed, member.status = (), "error"
