"""The backend of the lab's cloud that runs real machines."""

import asyncio
import shutil
from collections.abc import Sequence
from pathlib import Path

from lab.cloud.backend import NetworkWiring, ServerSpec, ServerWiring
from lab.layout import LabFolder
from lab.machines.fabric import Fabric
from lab.machines.machine import Machine


class NspawnBackend:
    """Every disk is a layer of changes over `layers`; so is every snapshot."""

    def __init__(self, folder: LabFolder, layers: Sequence[Path]) -> None:
        self._folder = folder
        self._layers = layers
        self._fabric = Fabric()
        self._machines: dict[int, Machine] = {}
        self._snapshots: dict[int, Path] = {}

    async def create(self, server: ServerSpec) -> None:
        disk_folder = self._folder.server(server.id)
        console = self._folder.log(f"console-{server.name}")
        machine = self._machines[server.id] = Machine(server, disk_folder, console, self._fabric)
        snapshot = self._snapshots.get(server.image_id)
        await asyncio.to_thread(machine.make_disk, self._layers, snapshot)

    async def start(self, server_id: int) -> None:
        await self._machines[server_id].start()

    async def shut_down(self, server_id: int) -> None:
        self._machines[server_id].press_power_button()

    async def power_off(self, server_id: int) -> None:
        if machine := self._machines.get(server_id):
            await machine.cut_power()

    def is_running(self, server_id: int) -> bool:
        return server_id in self._machines and self._machines[server_id].is_running

    async def delete(self, server_id: int) -> None:
        self._fabric.forget_server(server_id)
        if machine := self._machines.pop(server_id, None):
            await asyncio.to_thread(machine.remove_disk)

    async def snapshot(self, server_id: int, image_id: int) -> None:
        target = self._snapshots[image_id] = self._folder.path / "snapshots" / str(image_id)
        target.parent.mkdir(exist_ok=True)
        await asyncio.to_thread(self._machines[server_id].copy_disk, target)

    async def delete_image(self, image_id: int) -> None:
        if snapshot := self._snapshots.pop(image_id, None):
            await asyncio.to_thread(shutil.rmtree, snapshot, ignore_errors=True)

    async def wire_network(self, network_id: int, wiring: NetworkWiring) -> None:
        await self._fabric.wire_network(network_id, wiring)

    async def delete_network(self, network_id: int) -> None:
        await self._fabric.delete_network(network_id)

    async def wire_server(self, server_id: int, wiring: ServerWiring) -> None:
        await self._fabric.wire_server(server_id, wiring)
