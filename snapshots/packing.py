"""Turns a work folder into one encrypted stream: GNU tar, then zstd, then the cipher."""

import os
import tarfile
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path
from subprocess import PIPE
from types import SimpleNamespace
from typing import IO, cast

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
    compressor = zstandard.ZstdCompressor(compression_params=_COMPRESSION)
    size = 0
    with closing(_archive(home, leave_behind)) as archive:
        source = SimpleNamespace(read=lambda _: next(archive, b""))
        for block in encrypt(compressor.stream_reader(cast("IO[bytes]", source)).read, key):
            size += len(block)
            if size > limit_bytes:
                raise FolderTooLarge
            yield block


def _archive(home: Path, leave_behind: LeaveBehind) -> Generator[bytes, None, None]:
    pipes: list[bytes] = []
    yield from _tar(home, select(home, leave_behind, pipes.append))
    # GNU tar stores each name of a named pipe as a pipe of its own; these members join them again.
    first_names: dict[int, bytes] = {}
    for name in pipes:
        first = first_names.setdefault((home / os.fsdecode(name)).lstat().st_ino, name)
        if first != name:
            link = tarfile.TarInfo(os.fsdecode(name))
            link.type, link.linkname = tarfile.LNKTYPE, os.fsdecode(first)
            yield link.tobuf(tarfile.GNU_FORMAT)
    if len(first_names) < len(pipes):
        # That changes their folders' times, which naming the folders again puts back.
        yield from _tar(home, dict.fromkeys(map(os.path.dirname, pipes)))


def _tar(home: Path, paths: Iterable[bytes]) -> Iterator[bytes]:
    with ThreadPoolExecutor(1) as pool, running_tar(_CREATE, home, stdout=PIPE) as tar:
        assert tar.stdin
        assert tar.stdout
        naming = pool.submit(_write_names, paths, tar.stdin)
        yield from iter(partial(tar.stdout.read, PIPE_BYTES), b"")
        naming.result()


def _write_names(paths: Iterable[bytes], names: IO[bytes]) -> None:
    with names:
        names.writelines(path + b"\0" for path in paths)
