"""One cloud project: its resources, and the actions that change them as time passes.

A request is judged and answered in one step of the event loop. What it starts happens later, in
an action, and the resources that the action names are locked until then.
"""

import asyncio
import itertools
import logging
import time
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from ipaddress import IPv4Address
from typing import Any

from core.clock import Clock
from lab.cloud.backend import Attachment, Backend, NetworkWiring, ServerSpec, ServerWiring
from lab.cloud.errors import ApiError
from lab.cloud.faults import FaultKind, Faults
from lab.cloud.rate_limit import RateLimit
from lab.cloud.resources import (
    Action,
    Collection,
    FloatingIp,
    Image,
    Network,
    Resource,
    Server,
    SshKey,
)

PUBLIC_POOL = tuple(IPv4Address("203.0.113.0") + host for host in range(32, 96))
FLOATING_POOL = tuple(IPv4Address("203.0.113.0") + host for host in range(96, 128))
SLOW_ACTION_TICK_S = 0.05

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class LoggedCall:
    operation: str
    method: str
    path: str
    body: Any
    status: int
    reply_lost: bool


class Cloud:
    def __init__(
        self,
        backend: Backend,
        token: str,
        *,
        read_only_token: str | None = None,
        action_s: float = 0.02,
        public_pool: Iterable[IPv4Address] = PUBLIC_POOL,
        floating_pool: Iterable[IPv4Address] = FLOATING_POOL,
        clock: Clock | None = None,
    ) -> None:
        self.backend = backend
        self.token = token
        self.read_only_token = read_only_token
        self.action_s = action_s
        self.clock = clock or Clock()
        # Hetzner describes moving an assigned Floating IP directly, and also an error for it.
        self.reassigns_floating_ips = True
        self.rate_limit = RateLimit()
        self.faults = Faults()
        self.calls: list[LoggedCall] = []
        # Called after a call has had its effect and before its reply is sent.
        self.observers: list[Callable[[LoggedCall], None]] = []
        self.servers = Collection[Server]("server", quota=200)
        self.networks = Collection[Network]("network", quota=50)
        self.floating_ips = Collection[FloatingIp]("floating_ip", quota=30)
        self.images = Collection[Image]("image", quota=30)
        self.ssh_keys = Collection[SshKey]("ssh_key", quota=100)
        self.stock_image = Image(
            id=1,
            created=self.clock.now(),
            name="debian-12",
            type="system",
            disk_gb=5,
            architecture="x86",
        )
        self.actions: dict[int, Action] = {}
        self.free_primary_ips = list(public_pool)
        self.free_floating_ips = list(floating_pool)
        self._ids = itertools.count(1001)
        self._tasks: set[asyncio.Task[None]] = set()

    def new_id(self) -> int:
        return next(self._ids)

    def add_image(
        self, labels: dict[str, str], disk_gb: int = 40, architecture: str = "x86"
    ) -> int:
        """Offer a snapshot whose bytes the backend already has."""
        image = Image(
            id=self.new_id(),
            created=self.clock.now(),
            labels=labels,
            disk_gb=disk_gb,
            architecture=architecture,
        )
        self.images[image.id] = image
        return image.id

    def all_images(self) -> list[Image]:
        return [self.stock_image, *self.images.values()]

    def image(self, image_id: int) -> Image:
        return self.stock_image if image_id == self.stock_image.id else self.images[image_id]

    def status_of(self, server: Server) -> str:
        commands = {action.command for action in server.running}
        if "create_server" in commands:
            return "initializing"
        if server.hung or self.backend.is_running(server.id):
            return "stopping" if "stop_server" in commands else "running"
        return "starting" if "start_server" in commands else "off"

    async def kill(self, server_name: str, *, hang: bool = False) -> None:
        """A power cut. A hung server is just as dead, but the API still shows it running."""
        server = self.servers.named(server_name)
        if server is None:
            raise ApiError("not_found", f"there is no server named {server_name}")
        await self.power_off(server)
        server.hung = hang

    async def power_off(self, server: Server) -> None:
        async with server.backend_turn:
            if server.has_disk:
                await self.backend.power_off(server.id)
            server.hung = False

    async def make_disk(self, server: Server) -> None:
        async with server.backend_turn:
            if not server.has_disk:
                image = self.image(server.image.id)
                spec = ServerSpec(server.id, str(server.name), image.id, server.user_data)
                await self.backend.create(spec)
                server.has_disk = True
        await self.wire(server)

    async def wire(self, server: Server) -> None:
        async with server.backend_turn:
            if server.has_disk:
                attachments = tuple(
                    Attachment(member.network.id, member.address, member.mac, member.aliases)
                    for member in server.members.values()
                    if member.address
                )
                floating = tuple(floating.address for floating in server.floating_ips)
                wiring = ServerWiring(server.primary_ip, floating, attachments)
                await self.backend.wire_server(server.id, wiring)

    async def wire_network(self, network: Network) -> None:
        wiring = NetworkWiring(network.ip_range, tuple(network.routes))
        await self.backend.wire_network(network.id, wiring)

    def act(
        self,
        command: str,
        resources: list[Resource],
        work: Callable[[], Awaitable[None]] | None = None,
        *,
        undo: Callable[[], object] | None = None,
        after: Action | None = None,
    ) -> Action:
        """Start an action, which locks its first resource. `undo` runs if it fails."""
        action = Action(self.new_id(), command, resources, self.clock.now())
        self.actions[action.id] = action
        resources[0].running.append(action)
        task = asyncio.create_task(self._run(action, work, undo, after))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return action

    async def settle(self) -> None:
        """Wait until no action is running."""
        while self._tasks:
            await asyncio.wait(self._tasks)

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await self.settle()

    async def _run(
        self,
        action: Action,
        work: Callable[[], Awaitable[None]] | None,
        undo: Callable[[], object] | None,
        after: Action | None,
    ) -> None:
        try:
            if after:
                await after.ended.wait()
                if after.error:
                    raise ApiError("server_error", f"action {after.id} failed before this one")
            await self._take_time(action.command)
            if fault := self.faults.strike(FaultKind.FAILED_ACTION, action.command):
                action.error = {"code": fault.code or "action_failed", "message": "Action failed"}
            elif work:
                await work()
        except Exception as error:
            if not isinstance(error, ApiError):
                log.exception("%s failed", action.command)
            action.error = {"code": "action_failed", "message": str(error)}
        if action.error and undo:
            undo()
        action.finished = self.clock.now()
        action.resources[0].running.remove(action)
        action.ended.set()

    async def _take_time(self, command: str) -> None:
        fault = self.faults.strike(FaultKind.SLOW_ACTION, command)
        clearings = self.faults.clearings
        deadline = time.monotonic() + (fault.seconds if fault else 0)
        while time.monotonic() < deadline and self.faults.clearings == clearings:
            await asyncio.sleep(SLOW_ACTION_TICK_S)
        await asyncio.sleep(self.action_s)
