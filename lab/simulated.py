"""A cloud backend whose servers are asyncio tasks that speak the real link.

They dial the controller directly, but only while a real machine could: a server without a public
address needs its network's default route to lead to a running gateway whose policy names it.
"""

import asyncio
import logging
import secrets
import shutil
from base64 import b64decode
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from ipaddress import IPv4Address
from pathlib import Path
from typing import Any

import yaml
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from core.link.bootstrap import BOOTSTRAP_FILE, Bootstrap, MachineKind
from core.link.client import Host, Link
from core.link.gateway import CheckEgress, Egress, FlushTraffic, GatewayPolicy, Stranger
from core.link.machine import Assignment
from core.link.messages import Done
from lab.cloud.api import create_app
from lab.cloud.backend import NetworkWiring, ServerSpec, ServerWiring
from lab.cloud.cloud import Cloud
from lab.loopback import Loopback, serve_on_loopback

KNOCK_INTERVAL_S = 0.2

log = logging.getLogger(__name__)


def read_bootstrap(user_data: str) -> Bootstrap | None:
    """The bootstrap file that cloud-init would write, if any."""
    if not user_data.startswith("#cloud-config"):
        return None
    for file in (yaml.load(user_data, yaml.CSafeLoader) or {}).get("write_files", []):
        if file["path"] == str(BOOTSTRAP_FILE):
            encoded = file.get("encoding") in ("b64", "base64")
            return Bootstrap.model_validate_json(
                b64decode(file["content"]) if encoded else file["content"]
            )
    return None


@dataclass(eq=False)
class SimulatedMachine:
    spec: ServerSpec
    disk: Path
    bootstrap: Bootstrap | None
    host: Host
    wiring: ServerWiring = field(default_factory=ServerWiring)
    link: Link | None = None
    policy: GatewayPolicy | None = None
    assignment: Assignment | None = None
    power: asyncio.Task[None] | None = None
    cut_off: asyncio.Event = field(default_factory=asyncio.Event)


class SimulatedBackend:
    def __init__(self, folder: Path, version: str = "0.1.0") -> None:
        self.folder = folder
        self.version = version
        self.machines: dict[int, SimulatedMachine] = {}
        # Each is called at every boot, before the link connects, to add handlers to it.
        self.programs: list[Callable[[SimulatedMachine, Link], None]] = []
        # While this is clear, started machines stay in their boot.
        self.booting_allowed = asyncio.Event()
        self.booting_allowed.set()
        self._networks: dict[int, NetworkWiring] = {}
        self._holders: dict[int, dict[IPv4Address, SimulatedMachine]] = defaultdict(dict)

    async def create(self, server: ServerSpec) -> None:
        disk = self.folder / f"server-{server.id}"
        self._image(server.image_id).mkdir(parents=True, exist_ok=True)
        shutil.copytree(self._image(server.image_id), disk)
        key = Ed25519PrivateKey.generate().public_key()
        host = Host(
            str(server.id), key.public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH).decode()
        )
        bootstrap = read_bootstrap(server.user_data)
        self.machines[server.id] = SimulatedMachine(server, disk, bootstrap, host)

    async def start(self, server_id: int) -> None:
        machine = self.machines[server_id]
        machine.power = asyncio.create_task(self._live(machine))

    async def shut_down(self, server_id: int) -> None:
        await self.power_off(server_id)

    async def power_off(self, server_id: int) -> None:
        machine = self.machines[server_id]
        if power := machine.power:
            machine.power = machine.link = None
            power.cancel()
            await asyncio.wait([power])
            self._recheck_peers(machine)

    def is_running(self, server_id: int) -> bool:
        return server_id in self.machines and self.machines[server_id].power is not None

    async def delete(self, server_id: int) -> None:
        if server_id in self.machines:
            await self.wire_server(server_id, ServerWiring())
            shutil.rmtree(self.machines.pop(server_id).disk)

    async def snapshot(self, server_id: int, image_id: int) -> None:
        shutil.copytree(self.machines[server_id].disk, self._image(image_id))

    async def delete_image(self, image_id: int) -> None:
        shutil.rmtree(self._image(image_id), ignore_errors=True)

    async def wire_network(self, network_id: int, wiring: NetworkWiring) -> None:
        self._networks[network_id] = wiring
        self._recheck(network_id)

    async def delete_network(self, network_id: int) -> None:
        del self._networks[network_id]
        self._holders.pop(network_id, None)

    async def wire_server(self, server_id: int, wiring: ServerWiring) -> None:
        machine = self.machines[server_id]
        former, machine.wiring = machine.wiring, wiring
        for place in former.attachments:
            for address in (place.address, *place.aliases):
                del self._holders[place.network_id][address]
        for place in wiring.attachments:
            for address in (place.address, *place.aliases):
                self._holders[place.network_id][address] = machine
        for place in former.attachments:
            self._recheck(place.network_id)
        if not self._has_way_out(machine):
            machine.cut_off.set()

    def _image(self, image_id: int) -> Path:
        return self.folder / f"image-{image_id}"

    async def _live(self, machine: SimulatedMachine) -> None:
        await self.booting_allowed.wait()
        if machine.bootstrap is None:
            return
        try:
            link = machine.link = Link(machine.bootstrap, machine.disk, self.version, machine.host)
            self._install(machine, link)
            while True:
                await self._knock_until_admitted(machine)
                machine.cut_off.clear()
                async with asyncio.TaskGroup() as tasks:
                    running = tasks.create_task(link.run())
                    await machine.cut_off.wait()
                    running.cancel()
        except Exception:
            log.exception("the software of %s crashed", machine.spec.name)

    def _install(self, machine: SimulatedMachine, link: Link) -> None:
        async def enforce(policy: GatewayPolicy) -> None:
            machine.policy = policy
            self._recheck_peers(machine)

        async def take_on(assignment: Assignment) -> None:
            machine.assignment = assignment

        async def check_egress(_: CheckEgress) -> Egress:
            works = link.bootstrap.public_address in machine.wiring.floating_ips
            return Egress(works=works, detail="" if works else "the public address is elsewhere")

        async def flush(_: FlushTraffic) -> Done:
            return Done()

        if link.bootstrap.kind == MachineKind.GATEWAY:
            link.on_section(GatewayPolicy, enforce)
            link.on_call(CheckEgress, check_egress)
            link.on_call(FlushTraffic, flush)
        else:
            link.on_section(Assignment, take_on)
        for program in self.programs:
            program(machine, link)

    async def _knock_until_admitted(self, machine: SimulatedMachine) -> None:
        while not self._has_way_out(machine):
            for gateway, address in self._gateways(machine):
                if gateway.link:
                    gateway.link.note(Stranger(address=address))
            await asyncio.sleep(KNOCK_INTERVAL_S)

    def _has_way_out(self, machine: SimulatedMachine) -> bool:
        return machine.wiring.primary_ip is not None or any(
            gateway.policy and address in gateway.policy.clients
            for gateway, address in self._gateways(machine)
        )

    def _gateways(
        self, machine: SimulatedMachine
    ) -> Iterator[tuple[SimulatedMachine, IPv4Address]]:
        """Each working gateway that the machine is routed to, with the machine's address there."""
        for place in machine.wiring.attachments:
            for route in self._networks[place.network_id].routes:
                hop = self._holders[place.network_id].get(route.gateway)
                if (
                    route.destination.prefixlen == 0
                    and hop
                    and hop.link
                    and hop.wiring.floating_ips
                ):
                    yield hop, place.address

    def _recheck_peers(self, machine: SimulatedMachine) -> None:
        for place in machine.wiring.attachments:
            self._recheck(place.network_id)

    def _recheck(self, network_id: int) -> None:
        for machine in self._holders[network_id].values():
            if not self._has_way_out(machine):
                machine.cut_off.set()


@dataclass(frozen=True)
class SimulatedCloud:
    cloud: Cloud
    backend: SimulatedBackend
    loopback: Loopback
    image_id: int

    @property
    def endpoint(self) -> str:
        return f"{self.loopback.url}/v1"

    @property
    def token(self) -> str:
        return self.cloud.token

    def machine(self, server_name: str) -> SimulatedMachine:
        return {each.spec.name: each for each in list(self.backend.machines.values())}[server_name]

    def kill(self, server_name: str, *, hang: bool = False) -> None:
        self.loopback.run(self.cloud.kill(server_name, hang=hang))

    def settle(self) -> None:
        self.loopback.run(self.cloud.settle())

    def allow_booting(self, allowed: bool) -> None:
        gate = self.backend.booting_allowed
        self.loopback.loop.call_soon_threadsafe(gate.set if allowed else gate.clear)


@contextmanager
def simulated_cloud(
    folder: Path, version: str = "0.1.0", **options: Any
) -> Iterator[SimulatedCloud]:
    """Hetzner's API on a loopback port, with one image of `version`. Options go to `Cloud`."""
    backend = SimulatedBackend(folder, version)
    cloud = Cloud(backend, secrets.token_hex(32), **options)
    image_id = cloud.add_image({"fleet/image": version})
    with serve_on_loopback(create_app(cloud)) as loopback:
        yield SimulatedCloud(cloud, backend, loopback, image_id)
