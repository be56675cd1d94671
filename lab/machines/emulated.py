"""One server that boots an uploaded disk in QEMU, through its own boot loader and kernel.

It uses software emulation, so it runs anywhere and takes about a minute. Its network cards are
bridged to the same links, with the same DHCP, as a container's.
"""

import asyncio
import json
import shutil
from pathlib import Path

from images.programs import run
from lab.cloud.backend import ServerSpec
from lab.machines.fabric import Fabric, server_namespace
from lab.machines.machine import write_seed
from lab.machines.namespaces import ip
from lab.machines.raw_disk import DISK_NAME, copy_raw_disk, mount_root

_QEMU = (
    *("qemu-system-x86_64", "-machine", "q35", "-accel", "tcg", "-smp", "2", "-m", "2048"),
    *("-nodefaults", "-display", "none", "-monitor", "stdio", "-device", "virtio-rng"),
    *("-drive", f"file={DISK_NAME},format=raw,if=none,id=disk,cache=unsafe,discard=unmap"),
    *("-device", "virtio-scsi", "-device", "scsi-hd,drive=disk"),
)


class EmulatedMachine:
    def __init__(self, spec: ServerSpec, folder: Path, console: Path, fabric: Fabric) -> None:
        self._spec = spec
        self._folder = folder
        self._console = console
        self._fabric = fabric
        self._qemu: asyncio.subprocess.Process | None = None
        self._life: asyncio.Task[None] | None = None

    @property
    def is_running(self) -> bool:
        return self._life is not None and not self._life.done()

    def make_disk(self, image: Path) -> None:
        """User-data goes onto the disk, because the lab has no metadata service."""
        disk, root = self._folder / DISK_NAME, self._folder / "root"
        copy_raw_disk(image, disk)
        mount_root(disk, root, "rw")
        try:
            write_seed(root / "var/lib/cloud/seed/nocloud", self._spec)
        finally:
            run("umount", root)

    def remove_disk(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def copy_disk(self, target: Path) -> None:
        copy_raw_disk(self._folder / DISK_NAME, target / DISK_NAME)

    async def start(self) -> None:
        await self._fabric.plug(self._spec.id)
        cards = await self._bridge_cards()
        with self._console.open("ab") as console:
            self._qemu = await asyncio.create_subprocess_exec(
                *("ip", "netns", "exec", server_namespace(self._spec.id)),
                *(*_QEMU, *cards, "-serial", "file:/dev/stderr"),
                cwd=self._folder,
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.DEVNULL,
                stderr=console,
            )
        self._life = asyncio.create_task(self._live(self._qemu))

    def press_power_button(self) -> None:
        if self._qemu and self._qemu.stdin and self._qemu.returncode is None:
            self._qemu.stdin.write(b"system_powerdown\n")

    async def cut_power(self) -> None:
        if self._qemu and self._qemu.returncode is None:
            self._qemu.kill()
        if self._life:
            await self._life

    async def _live(self, qemu: asyncio.subprocess.Process) -> None:
        await qemu.wait()
        await self._fabric.unplug(self._spec.id)

    async def _bridge_cards(self) -> list[str]:
        namespace = server_namespace(self._spec.id)
        listing = run("ip", "-netns", namespace, "-json", "link", "show", "type", "veth")
        options = []
        for index, link in enumerate(json.loads(listing)):
            tap, bridge = f"tap{index}", f"bridge{index}"
            await ip(
                namespace,
                [
                    f"link add {bridge} up type bridge",
                    f"tuntap add {tap} mode tap",
                    f"link set {tap} master {bridge} up",
                    # The guest takes the link's hardware address.
                    f"link set {link['ifname']} address 02:00:00:00:00:{index:02x}",
                    f"link set {link['ifname']} master {bridge} up",
                ],
            )
            options += ["-netdev", f"tap,id={tap},ifname={tap},script=no,downscript=no"]
            options += ["-device", f"virtio-net,netdev={tap},mac={link['address']},romfile="]
        return options
