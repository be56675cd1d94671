"""Operations on private networks: subnets, routes and the list of members."""

from ipaddress import IPv4Address, IPv4Network
from typing import Literal

from pydantic import Field

from lab.cloud import views
from lab.cloud.backend import Route
from lab.cloud.cloud import Cloud
from lab.cloud.errors import ApiError, invalid, over_quota
from lab.cloud.labels import Labels
from lab.cloud.operations import (
    Call,
    Input,
    Operations,
    Protection,
    Update,
    protect,
    require_room,
    started,
    update,
)
from lab.cloud.resources import Network
from lab.cloud.views import Json

PRIVATE_RANGES = [IPv4Network(text) for text in ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16")]
DEFAULT_DESTINATION = IPv4Network("0.0.0.0/0")
PUBLIC_ROUTER = IPv4Address("172.31.1.1")
SUBNETS_A_NETWORK = 50
ROUTES_A_NETWORK = 100

operation = Operations()


class NewSubnet(Input):
    type: Literal["cloud"]
    network_zone: Literal["eu-central", "us-east", "us-west", "ap-southeast"]
    ip_range: IPv4Network


class NamedRoute(Input):
    destination: IPv4Network
    gateway: IPv4Address


class NewNetwork(Input):
    name: str = Field(min_length=1, max_length=128)
    ip_range: IPv4Network
    subnets: list[NewSubnet] = Field(default_factory=list)
    routes: list[NamedRoute] = Field(default_factory=list)
    labels: Labels = Field(default_factory=dict)
    expose_routes_to_vswitch: Literal[False] = False


@operation("GET", "/networks")
def list_networks(cloud: Cloud, call: Call) -> Json:
    return call.page("networks", call.select(cloud.networks.values()), views.network)


@operation("GET", "/networks/{id}")
def get_network(cloud: Cloud, call: Call) -> Json:
    return {"network": views.network(cloud.networks[call.id])}


@operation("PUT", "/networks/{id}")
def update_network(cloud: Cloud, call: Call) -> Json:
    return {"network": views.network(update(cloud.networks, call, call.read(Update)))}


@operation("GET", "/networks/{id}/members")
def list_members(cloud: Cloud, call: Call) -> Json:
    members = cloud.networks[call.id].members.values()
    found = [member for member in members if member.address and call.wants("status", member.status)]
    return call.page("members", found, views.member)


@operation("POST", "/networks")
async def create_network(cloud: Cloud, call: Call) -> Json:
    order = call.read(NewNetwork)
    if order.ip_range.prefixlen > 24 or not _is_private(order.ip_range):
        raise invalid("ip_range", "must be a private range of at least /24")
    network = Network(
        id=cloud.new_id(),
        created=cloud.clock.now(),
        name=order.name,
        labels=order.labels,
        ip_range=order.ip_range,
    )
    for subnet in order.subnets:
        _check_subnet(network, subnet)
        _add_subnet(network, subnet)
    for route in order.routes:
        network.routes.append(_checked_route(network, route))
    require_room(cloud, call, cloud.networks, order.name)
    cloud.networks[network.id] = network
    await cloud.wire_network(network)
    return {"network": views.network(network)}


@operation("DELETE", "/networks/{id}")
async def delete_network(cloud: Cloud, call: Call) -> None:
    """Servers that are still attached do not prevent this: they lose their interface."""
    network = _unchanging(cloud, call)
    network.require_unprotected()
    members = list(network.members.values())
    if any(member.status == "attaching" for member in members):
        raise ApiError("conflict", "a server is being attached to the network")
    del cloud.networks[network.id]
    for member in members:
        member.leave()
        await cloud.wire(member.server)
    await cloud.backend.delete_network(network.id)


@operation("POST", "/networks/{id}/actions/add_subnet")
def add_subnet(cloud: Cloud, call: Call) -> Json:
    subnet, network = call.read(NewSubnet), _unchanging(cloud, call)
    _check_subnet(network, subnet)

    async def work() -> None:
        _add_subnet(network, subnet)

    return started(cloud.act(call.operation, [network], work))


@operation("POST", "/networks/{id}/actions/add_route")
def add_route(cloud: Cloud, call: Call) -> Json:
    network = _unchanging(cloud, call)
    route = _checked_route(network, call.read(NamedRoute))
    return _change_routes(cloud, call, [*network.routes, route])


@operation("POST", "/networks/{id}/actions/delete_route")
def delete_route(cloud: Cloud, call: Call) -> Json:
    named, network = call.read(NamedRoute), _unchanging(cloud, call)
    route = Route(named.destination, named.gateway)
    if route not in network.routes:
        raise ApiError("not_found", "the network has no such route")
    return _change_routes(cloud, call, [other for other in network.routes if other != route])


@operation("POST", "/networks/{id}/actions/change_protection")
def protect_network(cloud: Cloud, call: Call) -> Json:
    return protect(cloud, _unchanging(cloud, call), call.read(Protection))


def _unchanging(cloud: Cloud, call: Call) -> Network:
    network = cloud.networks[call.id]
    network.require_idle("conflict")
    return network


def _change_routes(cloud: Cloud, call: Call, routes: list[Route]) -> Json:
    network = cloud.networks[call.id]

    async def work() -> None:
        network.routes = routes
        await cloud.wire_network(network)

    return started(cloud.act(call.operation, [network], work))


def _is_private(ip_range: IPv4Network) -> bool:
    return any(ip_range.subnet_of(private) for private in PRIVATE_RANGES)


def _check_subnet(network: Network, subnet: NewSubnet) -> None:
    if subnet.ip_range.prefixlen > 30 or not subnet.ip_range.subnet_of(network.ip_range):
        raise invalid("ip_range", "must be at least a /30 inside the network's range")
    if any(subnet.ip_range.overlaps(other) for other in network.subnets):
        raise invalid("ip_range", "overlaps another subnet")
    if network.zone not in (None, subnet.network_zone):
        raise invalid("network_zone", "a network lies in one zone")
    if len(network.subnets) >= SUBNETS_A_NETWORK:
        raise over_quota("subnets_per_network_limit")


def _add_subnet(network: Network, subnet: NewSubnet) -> None:
    network.zone = subnet.network_zone
    network.subnets.append(subnet.ip_range)


def _checked_route(network: Network, route: NamedRoute) -> Route:
    is_default = route.destination == DEFAULT_DESTINATION
    if any(route.destination.overlaps(other.destination) for other in network.routes):
        raise invalid("destination", "overlaps another route's destination")
    if not is_default and any(route.destination.overlaps(subnet) for subnet in network.subnets):
        raise invalid("destination", "overlaps a subnet")
    reserved = (network.ip_range[1], PUBLIC_ROUTER)
    if route.gateway in reserved or route.gateway not in network.ip_range:
        raise invalid("gateway", "must be an address of the network other than its router's")
    if len(network.routes) >= ROUTES_A_NETWORK:
        raise over_quota("routes_per_network_limit")
    return Route(route.destination, route.gateway)
