"""Stores a large request body as a file, whole or not at all."""

import errno
import shutil
import tempfile
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import IO

from anyio import CapacityLimiter, from_thread, to_thread
from fastapi import Request
from starlette.requests import ClientDisconnect

from core.durable import replacing
from core.errors import Refusal
from fleet.errors import TooLarge

_BATCH_BYTES = 1024 * 1024
_KEPT_FREE_BYTES = 256 * 1024 * 1024


class DiskFull(Refusal):
    status = 507


async def save_body(request: Request, path: Path, limit_bytes: int) -> None:
    batches = _batches(request, limit_bytes)

    def write() -> None:
        with replacing(path) as file:
            for batch in _in_this_thread(batches):
                _require_room(path.parent)
                file.write(batch)

    try:
        # A thread of its own: an hour's upload must not hold one that other routes share.
        await to_thread.run_sync(write, limiter=CapacityLimiter(1))
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        # Clients read the answer only once they have sent everything.
        async for _ in batches:
            pass
        raise DiskFull("the controller's disk is full; free some of it") from None


@asynccontextmanager
async def spooled(request: Request, limit_bytes: int) -> AsyncIterator[IO[bytes]]:
    """The body in a temporary file, so that it can be read off the event loop."""
    with tempfile.TemporaryFile() as file:
        async for batch in _batches(request, limit_bytes):
            await to_thread.run_sync(file.write, batch)
        file.seek(0)
        yield file


def _require_room(folder: Path) -> None:
    """The database may share the disk, and nothing works once that cannot be written."""
    disk = shutil.disk_usage(folder)
    if disk.free < min(_KEPT_FREE_BYTES, disk.total // 10):
        raise OSError(errno.ENOSPC, "the rest of the disk is kept free")


async def _batches(request: Request, limit_bytes: int) -> AsyncIterator[bytes]:
    chunks: list[bytes] = []
    received = yielded = 0
    try:
        async for chunk in request.stream():
            chunks.append(chunk)
            received += len(chunk)
            if received > limit_bytes:
                raise TooLarge(f"this upload may hold at most {limit_bytes >> 20:,} MiB")
            if received - yielded >= _BATCH_BYTES:
                yield b"".join(chunks)
                chunks, yielded = [], received
    except ClientDisconnect:
        raise Refusal("the upload broke off") from None
    yield b"".join(chunks)


def _in_this_thread(batches: AsyncIterator[bytes]) -> Iterator[bytes]:
    async def following() -> bytes:
        return await anext(batches, b"")

    while batch := from_thread.run(following):
        yield batch
