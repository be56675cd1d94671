"""Turns a work folder into one encrypted stream: GNU tar, then zstd, then the cipher."""

from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from subprocess import PIPE
from typing import IO

import zstandard

from snapshots.cipher import encrypt
from snapshots.selection import LeaveBehind, select
from snapshots.tar import PIPE_BYTES, running_tar

_CREATE = [
    "--create",
    "--format=posix",  # for times to the nanosecond, and extended attributes
    "--pax-option=exthdr.name=x,delete=atime,delete=ctime",
    "--sparse",
    "--xattrs",
    "--no-recursion",
    "--null",
    "--files-from=-",
]

# Small jobs keep the memory low and the data in the processor's cache.
_COMPRESSION = zstandard.ZstdCompressionParameters.from_level(3, threads=2, job_size=2 * 2**20)


class FolderTooLarge(Exception):
    pass


def pack(
    home: Path, key: bytes, limit_bytes: int, leave_behind: LeaveBehind
) -> Generator[bytes, None, None]:
    """Yield the copy, in constant memory. If this raises, what it yielded does not decrypt."""
    size = 0
    for block in _blocks(home, key, leave_behind):
        size += len(block)
        if size > limit_bytes:
            raise FolderTooLarge
        yield block


def _blocks(home: Path, key: bytes, leave_behind: LeaveBehind) -> Iterator[bytes]:
    compressor = zstandard.ZstdCompressor(compression_params=_COMPRESSION)
    with ThreadPoolExecutor(1) as pool, running_tar(_CREATE, home, stdout=PIPE) as tar:
        assert tar.stdin
        assert tar.stdout
        naming = pool.submit(_write_names, select(home, leave_behind), tar.stdin)
        compressed = compressor.stream_reader(tar.stdout, read_size=PIPE_BYTES)
        blocks = encrypt(compressed.read, key)
        held = next(blocks)
        for block in blocks:
            yield held
            held = block
        naming.result()
    # The final block says "complete", so it waits until the walk and tar have both succeeded.
    yield held


def _write_names(paths: Iterator[bytes], names: IO[bytes]) -> None:
    with names:
        names.writelines(path + b"\0" for path in paths)
