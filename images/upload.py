"""Writes a built disk onto a server that runs Hetzner's rescue system.

The API does not tell the rescue system's host key, so the connection cannot be pinned. Nothing
secret crosses it: the client's key is made for this one server, and the disk holds no secret.
"""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from io import StringIO
from typing import BinaryIO

import paramiko
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from core.errors import Refusal

OPENING_TIMEOUT_S = 15
SILENCE_S = 600
_MAX_OUTPUT_BYTES = 4096

# Discarding first keeps the stock system's blocks out of the snapshot, which is billed by size.
_WRITE = """set -eo pipefail
blkdiscard --force /dev/sda
zstd --decompress | dd of=/dev/sda bs=4M iflag=fullblock conv=sparse,notrunc,fsync status=none
head --bytes={disk_bytes} /dev/sda | sha256sum
"""


class RescueUnreachable(Exception):
    """The rescue system is still booting, or the connection broke: writing may be tried again."""


def public_key(seed: bytes) -> str:
    key = Ed25519PrivateKey.from_private_bytes(seed).public_key()
    return key.public_bytes(
        serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH
    ).decode()


def write_disk(address: str, seed: bytes, file: BinaryIO, disk_bytes: int, sha256: str) -> None:
    """Send the compressed disk, and check what the server then reads back."""
    with _session(address, seed) as channel:
        channel.exec_command(_WRITE.format(disk_bytes=disk_bytes))
        try:
            with channel.makefile_stdin("wb") as stdin:
                shutil.copyfileobj(file, stdin, 2**20)
        except OSError:
            if not channel.exit_status_ready():
                raise
        output = channel.makefile("rb").read(_MAX_OUTPUT_BYTES).decode(errors="replace")
        status = channel.recv_exit_status()
    if status < 0:
        raise RescueUnreachable("the connection ended before the disk was written")
    if status:
        raise Refusal(f"the rescue system could not write the disk: {output.strip()[-300:]}")
    if sha256 not in output:
        raise Refusal("the written disk is not the one that was built; build and upload it again")


@contextmanager
def _session(address: str, seed: bytes) -> Iterator[paramiko.Channel]:
    private = Ed25519PrivateKey.from_private_bytes(seed).private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.OpenSSH,
        serialization.NoEncryption(),
    )
    with paramiko.SSHClient() as client:
        client.set_missing_host_key_policy(paramiko.AutoAddPolicy())
        try:
            client.connect(
                address,
                username="root",
                pkey=paramiko.Ed25519Key.from_private_key(StringIO(private.decode())),
                allow_agent=False,
                look_for_keys=False,
                timeout=OPENING_TIMEOUT_S,
            )
            transport = client.get_transport()
            assert transport
            channel = transport.open_session(timeout=OPENING_TIMEOUT_S)
            channel.settimeout(SILENCE_S)
            channel.set_combine_stderr(True)
            yield channel
        except (OSError, EOFError, paramiko.SSHException) as error:
            raise RescueUnreachable(str(error)) from error
