"""Operations on Floating IPs."""

from typing import Literal

from pydantic import Field

from lab.cloud import views
from lab.cloud.catalogue import LOCATIONS, Location, offer_named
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
from lab.cloud.resources import Action, FloatingIp, Server
from lab.cloud.views import Json

operation = Operations()


class NewFloatingIp(Input):
    type: Literal["ipv4"]
    name: str | None = None
    description: str | None = None
    home_location: int | str | None = None
    server: int | None = None
    labels: Labels = Field(default_factory=dict)


class FloatingIpUpdate(Update):
    description: str | None = None


class Assignee(Input):
    server: int


@operation("GET", "/floating_ips")
def list_floating_ips(cloud: Cloud, call: Call) -> Json:
    return call.page("floating_ips", call.select(cloud.floating_ips.values()), views.floating_ip)


@operation("GET", "/floating_ips/{id}")
def get_floating_ip(cloud: Cloud, call: Call) -> Json:
    return {"floating_ip": views.floating_ip(cloud.floating_ips[call.id])}


@operation("PUT", "/floating_ips/{id}")
def update_floating_ip(cloud: Cloud, call: Call) -> Json:
    floating = update(cloud.floating_ips, call, call.read(FloatingIpUpdate))
    return {"floating_ip": views.floating_ip(floating)}


@operation("POST", "/floating_ips")
def create_floating_ip(cloud: Cloud, call: Call) -> Json:
    order = call.read(NewFloatingIp)
    server = None if order.server is None else cloud.servers[order.server]
    if server:
        home = server.location
        _require_fit(server, home)
    elif order.home_location is not None:
        home = offer_named(LOCATIONS, order.home_location, "home_location")
    else:
        raise invalid("home_location", "is needed when no server is given")
    require_room(cloud, call, cloud.floating_ips, order.name)
    if not cloud.free_floating_ips:
        raise over_quota("floating_ip_limit")
    address = cloud.free_floating_ips.pop(0)
    floating = FloatingIp(
        id=cloud.new_id(),
        created=cloud.clock.now(),
        name=order.name or str(address),
        description=order.description,
        labels=order.labels,
        address=address,
        home=home,
    )
    cloud.floating_ips[floating.id] = floating
    action = views.action(_move(cloud, floating, server)) if server else None
    return {"floating_ip": views.floating_ip(floating), "action": action}


@operation("DELETE", "/floating_ips/{id}")
def delete_floating_ip(cloud: Cloud, call: Call) -> None:
    floating = _idle(cloud, call)
    floating.require_unprotected()
    if floating.server:
        raise ApiError("must_be_unassigned", "the Floating IP must be unassigned first")
    del cloud.floating_ips[floating.id]
    cloud.free_floating_ips.append(floating.address)


@operation("POST", "/floating_ips/{id}/actions/assign")
def assign_floating_ip(cloud: Cloud, call: Call) -> Json:
    floating, server = _idle(cloud, call), cloud.servers[call.read(Assignee).server]
    _require_fit(server, floating.home)
    if floating.server and not cloud.reassigns_floating_ips:
        raise ApiError("floating_ip_assigned", "the Floating IP is already assigned")
    return started(_move(cloud, floating, server))


@operation("POST", "/floating_ips/{id}/actions/unassign")
def unassign_floating_ip(cloud: Cloud, call: Call) -> Json:
    return started(_move(cloud, _idle(cloud, call), None))


@operation("POST", "/floating_ips/{id}/actions/change_protection")
def protect_floating_ip(cloud: Cloud, call: Call) -> Json:
    return protect(cloud, cloud.floating_ips[call.id], call.read(Protection))


def _idle(cloud: Cloud, call: Call) -> FloatingIp:
    floating = cloud.floating_ips[call.id]
    floating.require_idle()
    return floating


def _require_fit(server: Server, home: Location) -> None:
    server.require_idle()
    if server.primary_ip is None:
        raise invalid("server", "has no Primary IPv4 address")
    if server.location.network_zone != home.network_zone:
        raise invalid("server", "is in another network zone")


def _move(cloud: Cloud, floating: FloatingIp, server: Server | None) -> Action:
    async def work() -> None:
        if holder := floating.server:
            floating.server = None
            holder.floating_ips.remove(floating)
            await cloud.wire(holder)
        if server:
            floating.server = cloud.servers[server.id]  # It may have been deleted meanwhile.
            server.floating_ips.append(floating)
            await cloud.wire(server)

    if server:
        return cloud.act("assign_floating_ip", [floating, server], work)
    return cloud.act("unassign_floating_ip", [floating], work)
