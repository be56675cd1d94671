"""Operations on servers: their life, power and snapshots."""

import secrets
from functools import partial
from typing import Annotated, Literal

from pydantic import Field

from lab.cloud import members, rescue, views
from lab.cloud.backend import RescuingBackend
from lab.cloud.catalogue import LOCATIONS, SERVER_TYPES, ServerType, offer_named
from lab.cloud.cloud import Cloud
from lab.cloud.errors import ApiError, invalid, over_quota
from lab.cloud.faults import FaultKind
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
from lab.cloud.resources import Action, Image, Member, Server
from lab.cloud.views import Json

MAX_USER_DATA_BYTES = 32 * 1024
_HOST_LABEL = r"[a-zA-Z0-9]([a-zA-Z0-9-]{0,61}[a-zA-Z0-9])?"

HostName = Annotated[str, Field(pattern=rf"^{_HOST_LABEL}(\.{_HOST_LABEL})*$", max_length=253)]

operation = Operations()


class PublicNet(Input):
    enable_ipv4: bool = True
    enable_ipv6: bool = True


class NewServer(Input):
    name: HostName
    server_type: int | str
    image: int | str
    location: int | str = "fsn1"
    start_after_create: bool = True
    networks: list[int] = Field([], max_length=members.NETWORKS_A_SERVER)
    public_net: PublicNet = PublicNet()
    user_data: str = ""
    ssh_keys: list[int | str] = Field(default_factory=list)
    labels: Labels = Field(default_factory=dict)


class ServerUpdate(Update):
    name: HostName | None = None


class ServerProtection(Protection):
    rebuild: bool


class NewImage(Input):
    type: Literal["snapshot"] = "snapshot"
    description: str = ""
    labels: Labels = Field(default_factory=dict)


@operation("GET", "/servers")
def list_servers(cloud: Cloud, call: Call) -> Json:
    found = call.select(cloud.servers.values())
    if "status" in call.query:
        found = [server for server in found if call.wants("status", cloud.status_of(server))]
    return call.page("servers", found, partial(views.server, cloud))


@operation("GET", "/servers/{id}")
def get_server(cloud: Cloud, call: Call) -> Json:
    return {"server": views.server(cloud, cloud.servers[call.id])}


@operation("PUT", "/servers/{id}")
def update_server(cloud: Cloud, call: Call) -> Json:
    return {"server": views.server(cloud, update(cloud.servers, call, call.read(ServerUpdate)))}


@operation("POST", "/servers")
def create_server(cloud: Cloud, call: Call) -> Json:
    order = call.read(NewServer)
    server = _build(cloud, order)
    require_room(cloud, call, cloud.servers, order.name)
    rescue.public_keys(cloud, order.ssh_keys)
    networks = [cloud.networks[network_id] for network_id in order.networks]
    for index, network in enumerate(networks):
        members.require_place(server, network, networks[:index])
    if order.start_after_create and not networks:
        _require_interface(server)
    place, offer = server.location.name, server.server_type.name
    if cloud.faults.strike(FaultKind.NO_CAPACITY, call.operation, place, offer):
        raise ApiError("resource_unavailable", f"server type {offer} is unavailable in {place}")

    if server.primary_ip:
        cloud.free_primary_ips.remove(server.primary_ip)
    cloud.servers[server.id] = server
    actions = [cloud.act("create_server", [server, server.image], lambda: cloud.make_disk(server))]
    for network in networks:
        actions.append(members.attach(cloud, Member(server, network), after=actions[-1]))
    if order.start_after_create:
        actions.append(_start(cloud, server, after=actions[-1]))
    return started(actions[0]) | {
        "server": views.server(cloud, server),
        "next_actions": [views.action(action) for action in actions[1:]],
        "root_password": None if order.ssh_keys else secrets.token_urlsafe(15),
    }


def _build(cloud: Cloud, order: NewServer) -> Server:
    server_type = offer_named(SERVER_TYPES, order.server_type, "server_type")
    location = offer_named(LOCATIONS, order.location, "location")
    if location not in server_type.locations:
        raise ApiError("invalid_input", "unsupported location for server type", {})
    if len(order.user_data.encode()) > MAX_USER_DATA_BYTES:
        raise invalid("user_data", "is longer than 32 KiB")
    if order.public_net.enable_ipv4 and not cloud.free_primary_ips:
        raise over_quota("primary_ip_limit")
    return Server(
        id=cloud.new_id(),
        created=cloud.clock.now(),
        name=order.name,
        labels=order.labels,
        server_type=server_type,
        location=location,
        image=_fitting_image(cloud, str(order.image), server_type),
        user_data=order.user_data,
        primary_ip=cloud.free_primary_ips[0] if order.public_net.enable_ipv4 else None,
        has_ipv6=order.public_net.enable_ipv6,
    )


def _fitting_image(cloud: Cloud, id_or_name: str, server_type: ServerType) -> Image:
    known = (each for each in cloud.all_images() if id_or_name in (str(each.id), each.name))
    image = next(known, None)
    if image is None or image.status != "available":
        raise invalid("image", f"{id_or_name} does not exist or is not available")
    if image.architecture != server_type.architecture:
        raise invalid("image", "its architecture is not the server type's")
    if image.disk_gb > server_type.disk_gb:
        raise invalid("image", "its disk is bigger than the server type's")
    return image


@operation("DELETE", "/servers/{id}")
def delete_server(cloud: Cloud, call: Call) -> Json:
    """The server vanishes at once, but holds its addresses until the action has run."""
    server = _idle(cloud, call)
    server.require_unprotected()
    del cloud.servers[server.id]

    async def work() -> None:
        await cloud.power_off(server)
        async with server.backend_turn:
            await cloud.backend.delete(server.id)
            server.has_disk = False
        for member in list(server.members.values()):
            member.leave()
        for floating in server.floating_ips:
            floating.server = None
        if server.primary_ip:
            cloud.free_primary_ips.append(server.primary_ip)

    restore = partial(cloud.servers.setdefault, server.id, server)
    return started(cloud.act("delete_server", [server], work, undo=restore))


@operation("POST", "/servers/{id}/actions/poweron")
def start_server(cloud: Cloud, call: Call) -> Json:
    server = _idle(cloud, call)
    _require_interface(server)
    return started(_start(cloud, server))


@operation("POST", "/servers/{id}/actions/poweroff")
def stop_server(cloud: Cloud, call: Call) -> Json:
    server = _idle(cloud, call)
    return started(cloud.act("stop_server", [server], lambda: cloud.power_off(server)))


@operation("POST", "/servers/{id}/actions/reset")
def reset_server(cloud: Cloud, call: Call) -> Json:
    server = _idle(cloud, call)

    async def work() -> None:
        await cloud.power_off(server)
        await _power_on(cloud, server)

    return started(cloud.act("reset_server", [server], work))


@operation("POST", "/servers/{id}/actions/shutdown")
def shutdown_server(cloud: Cloud, call: Call) -> Json:
    """Success only means that the button was pressed."""
    server = _idle(cloud, call)

    async def work() -> None:
        async with server.backend_turn:
            if cloud.backend.is_running(server.id):
                await cloud.backend.shut_down(server.id)

    return started(cloud.act("shutdown_server", [server], work))


@operation("POST", "/servers/{id}/actions/change_protection")
def protect_server(cloud: Cloud, call: Call) -> Json:
    wanted = call.read(ServerProtection)
    if wanted.delete != wanted.rebuild:
        raise invalid("rebuild", "must be equal to delete")
    return protect(cloud, cloud.servers[call.id], wanted)


@operation("POST", "/servers/{id}/actions/create_image")
def create_image(cloud: Cloud, call: Call) -> Json:
    order = call.read(NewImage)
    server = _idle(cloud, call)
    require_room(cloud, call, cloud.images)
    image = Image(
        id=cloud.new_id(),
        created=cloud.clock.now(),
        labels=order.labels,
        description=order.description,
        status="creating",
        disk_gb=server.server_type.disk_gb,
        architecture=server.server_type.architecture,
        created_from={"id": server.id, "name": server.name},
    )
    cloud.images[image.id] = image

    async def work() -> None:
        await cloud.make_disk(server)
        async with server.backend_turn:
            await cloud.backend.snapshot(server.id, image.id)
        image.status = "available"

    action = cloud.act(
        "create_image", [server, image], work, undo=lambda: cloud.images.pop(image.id)
    )
    return started(action) | {"image": views.image(image)}


def _idle(cloud: Cloud, call: Call) -> Server:
    server = cloud.servers[call.id]
    server.require_idle()
    return server


def _require_interface(server: Server) -> None:
    if not (server.primary_ip or server.has_ipv6 or server.members):
        raise invalid("public_net", "a server without any network interface cannot start")


def _start(cloud: Cloud, server: Server, after: Action | None = None) -> Action:
    return cloud.act("start_server", [server], lambda: _power_on(cloud, server), after=after)


async def _power_on(cloud: Cloud, server: Server) -> None:
    if not server.has_disk:
        await cloud.make_disk(server)
    async with server.backend_turn:
        if server.hung or cloud.backend.is_running(server.id):
            return
        keys, server.rescue_keys = server.rescue_keys, None
        if keys is not None and isinstance(cloud.backend, RescuingBackend):
            await cloud.backend.start_rescue(server.id, keys)
        else:
            await cloud.backend.start(server.id)
