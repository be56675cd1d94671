"""One server while it runs the rescue system, which answers from the lab's own process."""

import shutil
from ipaddress import IPv4Address
from pathlib import Path

from asyncssh import SSHAcceptor

from lab.machines.namespaces import ip
from lab.machines.raw_disk import DISK_NAME, copy_raw_disk
from lab.rescue import serve_rescue


class RescuedMachine:
    def __init__(self, folder: Path, address: IPv4Address) -> None:
        self._folder = folder
        self._address = address
        self._server: SSHAcceptor | None = None

    @property
    def is_running(self) -> bool:
        return self._server is not None

    async def start_rescue(self, authorized_keys: list[str]) -> None:
        self._folder.mkdir(parents=True)
        await ip(None, [f"address add {self._address}/32 dev lo"])
        self._server = await serve_rescue(self._address, self._folder / DISK_NAME, authorized_keys)

    async def start(self) -> None:
        raise ValueError("the lab boots a disk written in the rescue system only from its snapshot")

    def press_power_button(self) -> None:
        """Ignored, as a guest may."""

    async def cut_power(self) -> None:
        if server := self._server:
            self._server = None
            server.close()
            await ip(None, [f"address delete {self._address}/32 dev lo"])

    def copy_disk(self, target: Path) -> None:
        copy_raw_disk(self._folder / DISK_NAME, target / DISK_NAME)

    def remove_disk(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
