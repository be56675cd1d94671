"""One server: an overlay of the image, booted by systemd-nspawn."""

import asyncio
import json
import os
import shutil
import signal
from collections.abc import Sequence
from pathlib import Path

from images.overlay import overlay_command
from images.programs import run
from lab import cgroups
from lab.cloud.backend import ServerSpec
from lab.entering import machine_cgroup_name
from lab.machines.fabric import Fabric, server_namespace
from lab.machines.namespaces import namespace_path

_REBOOT_STATUS = 133
_NSPAWN = (
    *("systemd-nspawn", "--boot", "--quiet", "--console=read-only"),
    # There may be no systemd on the host, and nothing of the host is to be shared.
    *("--register=no", "--keep-unit", "--settings=no", "--link-journal=no"),
    *("--resolv-conf=off", "--timezone=off", "--drop-capability=CAP_SYS_TIME"),
    # For its own network namespace, the only one that it sees.
    "--capability=CAP_NET_ADMIN",
)
_NSPAWN_ENVIRONMENT = {
    "PATH": os.defpath,
    "SYSTEMD_NSPAWN_LOCK": "0",
    "SYSTEMD_NSPAWN_API_VFS_WRITABLE": "network",
}


def write_seed(seed: Path, spec: ServerSpec) -> None:
    seed.mkdir(mode=0o700, parents=True, exist_ok=True)
    # With dsmode local, cloud-init's first stage does all the work.
    meta = {"instance-id": str(spec.id), "local-hostname": spec.name, "dsmode": "local"}
    (seed / "meta-data").write_text(json.dumps(meta))
    (seed / "user-data").write_text(spec.user_data)


class Machine:
    def __init__(self, spec: ServerSpec, folder: Path, console: Path, fabric: Fabric) -> None:
        self._spec = spec
        self._folder = folder
        self._console = console
        self._fabric = fabric
        self._mounts = Path("/run/machines") / str(spec.id)
        self._cgroup = Path("/sys/fs/cgroup") / machine_cgroup_name(spec.id)
        self._nspawn: asyncio.subprocess.Process | None = None
        self._life: asyncio.Task[None] | None = None

    @property
    def is_running(self) -> bool:
        return self._life is not None and not self._life.done()

    def make_disk(self, layers: Sequence[Path], snapshot: Path | None) -> None:
        disk, work = self._folder / "disk", self._folder / "work"
        work.mkdir(parents=True)
        if snapshot:
            _copy_disk(snapshot, disk)
        else:
            disk.mkdir()
        write_seed(self._mounts / "seed", self._spec)
        run(*overlay_command(self._mounts, layers, disk, work), cwd=self._mounts)

    def remove_disk(self) -> None:
        if (self._mounts / "root").is_mount():
            run("umount", "--lazy", self._mounts / "root")
        shutil.rmtree(self._mounts, ignore_errors=True)
        shutil.rmtree(self._folder, ignore_errors=True)

    def copy_disk(self, target: Path) -> None:
        """A running machine stands still meanwhile, so that the copy is of one instant."""
        if not self.is_running:
            _copy_disk(self._folder / "disk", target)
            return
        (self._cgroup / "cgroup.freeze").write_text("1")
        try:
            cgroups.await_event(self._cgroup, "frozen 1")
            _copy_disk(self._folder / "disk", target)
        finally:
            (self._cgroup / "cgroup.freeze").write_text("0")

    async def start(self) -> None:
        self._life = asyncio.create_task(self._live(await self._boot()))

    def press_power_button(self) -> None:
        if self._nspawn and self._nspawn.returncode is None:
            self._nspawn.send_signal(signal.SIGTERM)

    async def cut_power(self) -> None:
        if self._life and self.is_running:
            # The cable goes first: a dead machine does not close its connections.
            await self._fabric.unplug(self._spec.id)
            while not self._life.done():
                if self._nspawn and self._nspawn.returncode is None:
                    self._nspawn.kill()
                await asyncio.wait([self._life], timeout=0.5)

    async def _boot(self) -> asyncio.subprocess.Process:
        await self._fabric.plug(self._spec.id)
        self._cgroup.mkdir()
        with self._console.open("ab") as console:
            self._nspawn = await asyncio.create_subprocess_exec(
                *cgroups.joining(self._cgroup),
                # With nspawn's own option for this, /sys would show the wrong interfaces.
                *("nsenter", f"--net={namespace_path(server_namespace(self._spec.id))}"),
                *_NSPAWN,
                f"--machine=server-{self._spec.id}",
                f"--directory={self._mounts / 'root'}",
                f"--bind-ro={self._mounts / 'seed'}:/var/lib/cloud/seed/nocloud",
                stdin=asyncio.subprocess.DEVNULL,
                stdout=console,
                stderr=console,
                env=_NSPAWN_ENVIRONMENT,
            )
        return self._nspawn

    async def _live(self, nspawn: asyncio.subprocess.Process) -> None:
        while True:
            status = await nspawn.wait()
            await self._fabric.unplug(self._spec.id)
            await asyncio.to_thread(self._clear_away)
            if status != _REBOOT_STATUS:
                return
            nspawn = await self._boot()

    def _clear_away(self) -> None:
        cgroups.destroy(self._cgroup)
        # A killed nspawn leaves this behind, and newer ones refuse to start over it.
        for leftover in Path("/run/systemd/nspawn").glob(f"*/server-{self._spec.id}"):
            if leftover.is_mount():
                run("umount", "--lazy", leftover)
            shutil.rmtree(leftover, ignore_errors=True)


def _copy_disk(source: Path, target: Path) -> None:
    # cp keeps the overlay's whiteouts and extended attributes.
    run("cp", "--archive", "--reflink=auto", "--no-target-directory", source, target)
