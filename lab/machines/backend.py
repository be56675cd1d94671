"""The backend of the lab's cloud that runs real machines."""

import asyncio
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from ipaddress import IPv4Address
from pathlib import Path

from lab.cloud.backend import NetworkWiring, ServerSpec, ServerWiring
from lab.layout import LabFolder
from lab.machines.emulated import EmulatedMachine
from lab.machines.fabric import Fabric
from lab.machines.machine import Machine
from lab.machines.raw_disk import DISK_NAME, mount_root
from lab.machines.rescued import RescuedMachine

# While a file of this name is in the lab's folder, uploaded images boot in QEMU.
EMULATE_FILE = "emulate"


@dataclass(frozen=True)
class _Image:
    """Changes over layers; or, where a rescue system or QEMU wrote it, a whole disk."""

    layers: Sequence[Path]
    folder: Path | None = None


class NspawnBackend:
    """The last of `layers` is the lab's own, and also goes over an uploaded image."""

    def __init__(self, folder: LabFolder, layers: Sequence[Path]) -> None:
        self._folder = folder
        self._layers = layers
        self._fabric = Fabric()
        self._machines: dict[int, Machine | EmulatedMachine | RescuedMachine] = {}
        self._layers_of: dict[int, Sequence[Path]] = {}
        self._addresses: dict[int, IPv4Address | None] = {}
        self._images: dict[int, _Image] = {}

    async def create(self, server: ServerSpec) -> None:
        image = self._images.get(server.image_id, _Image(self._layers))
        console = self._folder.log(f"console-{server.name}")
        parts = (server, self._folder.server(server.id), console, self._fabric)
        if image.folder and not image.layers and (self._folder.path / EMULATE_FILE).exists():
            emulated = self._machines[server.id] = EmulatedMachine(*parts)
            await asyncio.to_thread(emulated.make_disk, image.folder / DISK_NAME)
            return
        if image.folder and not image.layers:
            image = _Image([_mounted_root(server.image_id, image.folder), self._layers[-1]])
        self._layers_of[server.id] = image.layers
        machine = self._machines[server.id] = Machine(*parts)
        await asyncio.to_thread(machine.make_disk, image.layers, image.folder)

    async def start(self, server_id: int) -> None:
        await self._machines[server_id].start()

    async def start_rescue(self, server_id: int, authorized_keys: list[str]) -> None:
        """The server's disk starts out blank, and afterwards can only be snapshotted."""
        if (address := self._addresses[server_id]) is None:
            raise ValueError("the lab's rescue system needs a public address")
        await asyncio.to_thread(self._machines[server_id].remove_disk)
        self._layers_of.pop(server_id, None)
        rescued = self._machines[server_id] = RescuedMachine(
            self._folder.server(server_id), address
        )
        await rescued.start_rescue(authorized_keys)

    async def shut_down(self, server_id: int) -> None:
        self._machines[server_id].press_power_button()

    async def power_off(self, server_id: int) -> None:
        if machine := self._machines.get(server_id):
            await machine.cut_power()

    def is_running(self, server_id: int) -> bool:
        return server_id in self._machines and self._machines[server_id].is_running

    async def delete(self, server_id: int) -> None:
        self._fabric.forget_server(server_id)
        self._layers_of.pop(server_id, None)
        self._addresses.pop(server_id, None)
        if machine := self._machines.pop(server_id, None):
            await asyncio.to_thread(machine.remove_disk)

    async def snapshot(self, server_id: int, image_id: int) -> None:
        target = self._folder.path / "snapshots" / str(image_id)
        self._images[image_id] = _Image(self._layers_of.get(server_id, ()), target)
        target.parent.mkdir(exist_ok=True)
        await asyncio.to_thread(self._machines[server_id].copy_disk, target)

    async def delete_image(self, image_id: int) -> None:
        if (image := self._images.pop(image_id, None)) and image.folder:
            await asyncio.to_thread(shutil.rmtree, image.folder, ignore_errors=True)

    async def wire_network(self, network_id: int, wiring: NetworkWiring) -> None:
        await self._fabric.wire_network(network_id, wiring)

    async def delete_network(self, network_id: int) -> None:
        await self._fabric.delete_network(network_id)

    async def wire_server(self, server_id: int, wiring: ServerWiring) -> None:
        self._addresses[server_id] = wiring.primary_ip
        await self._fabric.wire_server(server_id, wiring)


def _mounted_root(image_id: int, folder: Path) -> Path:
    """It stays mounted for the lab's life: machines outlive their image."""
    root = Path("/run/images") / str(image_id)
    if not root.is_mount():
        mount_root(folder / DISK_NAME, root, "ro,noload")
    return root
