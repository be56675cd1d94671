"""A product's folder as one compressed file, and back."""

import hashlib
import os
import shutil
import tarfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

import zstandard

from core.errors import Refusal
from updater.manifest import Archive

CHUNK_BYTES = 1024 * 1024
COMPRESSION_LEVEL = 3


def pack(folder: Path, target: Path, platform: str) -> Archive:
    sizes: list[int] = []

    def admit(entry: tarfile.TarInfo) -> tarfile.TarInfo:
        _check(entry)
        entry.uid = entry.gid = 0
        entry.uname = entry.gname = ""
        entry.mtime = int(entry.mtime)
        sizes.append(entry.size)
        return entry

    compressor = zstandard.ZstdCompressor(level=COMPRESSION_LEVEL, threads=-1)
    with (
        target.open("wb") as file,
        compressor.stream_writer(file) as stream,
        tarfile.open(fileobj=stream, mode="w|", bufsize=CHUNK_BYTES) as tar,
    ):
        for path in sorted(folder.rglob("*")):
            # Forgetting what it has seen makes tarfile store a hard link as a plain file.
            tar.inodes.clear()  # type: ignore[attr-defined]
            tar.add(path, str(path.relative_to(folder)), recursive=False, filter=admit)
    with target.open("rb") as written:
        sha256 = hashlib.file_digest(written, "sha256").hexdigest()
    return Archive(
        file=target.name,
        platform=platform,
        sha256=sha256,
        size=target.stat().st_size,
        unpacked_size=sum(sizes),
        entries=len(sizes),
    )


def read_chunks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while chunk := file.read(CHUNK_BYTES):
            yield chunk


def checked(chunks: Iterable[bytes], archive: Archive) -> Iterator[bytes]:
    """Pass the bytes on. They are the signed ones only if this ends without a Refusal."""
    digest, size = hashlib.sha256(), 0
    for chunk in chunks:
        size += len(chunk)
        if size > archive.size:
            raise Refusal(f"{archive.file} is longer than the signed {archive.size} bytes")
        digest.update(chunk)
        yield chunk
    if size < archive.size:
        raise Refusal(f"{archive.file} is cut short: {size} of {archive.size} bytes")
    if digest.hexdigest() != archive.sha256:
        raise Refusal(f"{archive.file} was altered: its hash is not the signed one")


def check_file(path: Path, archive: Archive) -> None:
    for _ in checked(read_chunks(path), archive):
        pass


def unpack(file: BinaryIO, archive: Archive, folder: Path) -> None:
    """Fill an empty folder. Debian 12's tarfile has no extraction filters, hence the loop."""
    links: list[tarfile.TarInfo] = []
    room = archive.unpacked_size
    try:
        with (
            zstandard.ZstdDecompressor().stream_reader(file, closefd=False) as stream,
            tarfile.open(fileobj=stream, mode="r|") as tar,
        ):
            for count, entry in enumerate(tar, start=1):
                _check(entry)
                room -= entry.size
                if room < 0 or count > archive.entries:
                    raise Refusal(f"{archive.file} holds more than its manifest says")
                if entry.issym():
                    links.append(entry)
                else:
                    _extract(tar, entry, folder / entry.name)
    except (tarfile.TarError, zstandard.ZstdError) as error:
        raise Refusal(f"{archive.file} cannot be unpacked: {error}") from error
    # Links come last and never below one another, so nothing is written through one.
    names = {Path(link.name) for link in links}
    for link in links:
        if not names.isdisjoint(Path(link.name).parents):
            raise Refusal(f"{link.name!r} lies below a symbolic link")
        (folder / link.name).symlink_to(link.linkname)


def _extract(tar: tarfile.TarFile, entry: tarfile.TarInfo, path: Path) -> None:
    if content := tar.extractfile(entry):
        with path.open("xb") as file:
            shutil.copyfileobj(content, file, CHUNK_BYTES)
    else:
        path.mkdir()
    path.chmod(0o755 if entry.isdir() or entry.mode & 0o100 else 0o644)
    # Byte code is matched to its source by this time.
    os.utime(path, (entry.mtime, entry.mtime))


def _check(entry: tarfile.TarInfo) -> None:
    if not {"", ".", ".."}.isdisjoint(entry.name.split("/")):
        raise Refusal(f"{entry.name!r} would lie outside the release")
    if not (entry.isfile() or entry.isdir() or entry.issym()):
        raise Refusal(f"{entry.name!r} is not a file, a folder or a symbolic link")
