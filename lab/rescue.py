"""Hetzner's rescue system: root's shell over SSH, with the server's disk at /dev/sda.

Commands really run, with this machine's /usr and nothing else of it, as an unprivileged user and
without a network. The disk is a loop device over a sparse file.
"""

import asyncio
import os
import tempfile
from asyncio.subprocess import PIPE, STDOUT
from contextlib import suppress
from functools import partial
from ipaddress import IPv4Address
from pathlib import Path

import asyncssh

from images.programs import CONTAINED

DISK_BYTES = 40 * 10**9 // 512 * 512
_CHUNK_BYTES = 2**20

# The loop device goes when the descriptor closes, so a killed lab leaves none behind.
_SHUT_IN = """
device=$(losetup --find --show "$1")
exec 9<"$device"
losetup --detach "$device"
mount -t tmpfs -o mode=755 tmpfs "$2"
cd "$2"
mkdir dev usr
mount --bind -o ro /usr usr
ln -s usr/bin usr/sbin usr/lib usr/lib64 .
cp -a /dev/null dev/
cp -a "$device" dev/sda
chown 65534 dev/sda
exec unshare --net chroot --userspec=65534:65534 . env -i PATH=/usr/sbin:/usr/bin bash -c "$3"
"""


async def serve_rescue(
    address: IPv4Address, disk: Path, authorized_keys: list[str]
) -> asyncssh.SSHAcceptor:
    disk.touch()
    os.truncate(disk, DISK_BYTES)
    return await asyncssh.listen(
        str(address),
        22,
        server_host_keys=[asyncssh.generate_private_key("ssh-ed25519")],
        authorized_client_keys=(
            asyncssh.import_authorized_keys("\n".join(authorized_keys)) if authorized_keys else ()
        ),
        process_factory=partial(_run, disk),
        encoding=None,
        reuse_address=True,
    )


async def _run(disk: Path, session: asyncssh.SSHServerProcess[bytes]) -> None:
    if session.get_extra_info("username") != "root" or not session.command:
        session.exit(1)
        return
    with tempfile.TemporaryDirectory() as root:
        shell = await asyncio.create_subprocess_exec(
            *(*CONTAINED, "sh", "-ec", _SHUT_IN, "sh", disk, root, session.command),
            stdin=PIPE,
            stdout=PIPE,
            stderr=STDOUT,
        )
        assert shell.stdin
        assert shell.stdout
        feeding = asyncio.create_task(_feed(session.stdin, shell.stdin))
        output = await shell.stdout.read()
        status = await shell.wait()
        feeding.cancel()
    with suppress(BrokenPipeError):
        session.stdout.write(output)
    session.exit(status)


async def _feed(source: asyncssh.SSHReader[bytes], shell: asyncio.StreamWriter) -> None:
    with suppress(OSError, asyncssh.Error):
        while chunk := await source.read(_CHUNK_BYTES):
            shell.write(chunk)
            await shell.drain()
    shell.close()
