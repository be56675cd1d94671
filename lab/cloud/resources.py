"""What a cloud project holds."""

import asyncio
from dataclasses import dataclass, field
from datetime import datetime
from ipaddress import IPv4Address, IPv4Network
from typing import ClassVar, TypeVar

from lab.cloud.backend import Route
from lab.cloud.catalogue import Location, ServerType
from lab.cloud.errors import ApiError, over_quota


@dataclass(kw_only=True, eq=False)
class Resource:
    kind: ClassVar[str]

    id: int
    created: datetime
    name: str | None = None
    labels: dict[str, str] = field(default_factory=dict)
    protected: bool = False
    running: list["Action"] = field(default_factory=list, repr=False)

    def require_idle(self, code: str = "locked") -> None:
        if self.running:
            raise ApiError(code, f"{self.kind} is busy with action {self.running[0].id}")

    def require_unprotected(self) -> None:
        if self.protected:
            raise ApiError("protected", f"{self.kind} deletion is protected")


@dataclass(eq=False)
class Action:
    id: int
    command: str
    resources: list[Resource]
    started: datetime
    finished: datetime | None = None
    error: dict[str, str] | None = None
    ended: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def status(self) -> str:
        return "running" if self.finished is None else "error" if self.error else "success"


@dataclass(kw_only=True, eq=False)
class Image(Resource):
    kind = "image"

    description: str = ""
    type: str = "snapshot"
    status: str = "available"
    disk_gb: int
    architecture: str
    created_from: dict[str, object] | None = None


@dataclass(eq=False)
class Member:
    """A server's place in a network. `claimed` keeps addresses for an action that is running."""

    server: "Server"
    network: "Network"
    status: str = "attaching"
    address: IPv4Address | None = None
    aliases: tuple[IPv4Address, ...] = ()
    claimed: tuple[IPv4Address, ...] = ()

    @property
    def mac(self) -> str:
        return (b"\x86" + (self.server.id << 16 | self.network.id % 65536).to_bytes(5)).hex(":")

    def join(self) -> "Member":
        self.network.members[self.server.id] = self.server.members[self.network.id] = self
        return self

    def leave(self) -> None:
        self.network.members.pop(self.server.id, None)
        self.server.members.pop(self.network.id, None)


@dataclass(kw_only=True, eq=False)
class Network(Resource):
    kind = "network"

    ip_range: IPv4Network
    zone: str | None = None
    subnets: list[IPv4Network] = field(default_factory=list)
    routes: list[Route] = field(default_factory=list)
    members: dict[int, Member] = field(default_factory=dict, repr=False)

    def subnet_of(self, address: IPv4Address | None) -> IPv4Network | None:
        return next((subnet for subnet in self.subnets if address and address in subnet), None)


@dataclass(kw_only=True, eq=False)
class Server(Resource):
    kind = "server"

    server_type: ServerType
    location: Location
    image: Image
    user_data: str = field(repr=False)
    primary_ip: IPv4Address | None
    has_ipv6: bool
    members: dict[int, Member] = field(default_factory=dict, repr=False)
    floating_ips: list["FloatingIp"] = field(default_factory=list, repr=False)
    has_disk: bool = False
    hung: bool = False
    rescue_keys: list[str] | None = None  # Set while the next boot is into the rescue system.
    backend_turn: asyncio.Lock = field(default_factory=asyncio.Lock, repr=False)

    @property
    def attached(self) -> list[Member]:
        return [member for member in self.members.values() if member.address]


@dataclass(kw_only=True, eq=False)
class FloatingIp(Resource):
    kind = "floating_ip"

    address: IPv4Address
    home: Location
    description: str | None = None
    server: Server | None = None


@dataclass(kw_only=True, eq=False)
class SshKey(Resource):
    kind = "ssh_key"

    public_key: str
    fingerprint: str


ResourceT = TypeVar("ResourceT", bound=Resource)


class Collection(dict[int, ResourceT]):
    """The resources of one kind, by id."""

    def __init__(self, kind: str, quota: int) -> None:
        self.kind = kind
        self.quota = quota

    def __missing__(self, resource_id: int) -> ResourceT:
        raise ApiError("not_found", f"{self.kind} with ID '{resource_id}' not found")

    def named(self, name: str) -> ResourceT | None:
        return next((resource for resource in self.values() if resource.name == name), None)

    def require_unused(self, name: str | None) -> None:
        if name is not None and self.named(name):
            details = {"fields": [{"name": "name"}]}
            raise ApiError("uniqueness_error", f"{self.kind} name is already used", details)

    def require_room(self, name: str | None = None) -> None:
        self.require_unused(name)
        if len(self) >= self.quota:
            raise over_quota(f"{self.kind}_limit")
