"""Puts a copy's work folder into a home: all of it, or none of it.

A copy comes from a disk that the employee controlled, so it may be hostile. GNU tar unpacks it as
the home's owner, shut into a staging folder that holds nothing else but a read-only /usr. Once the
whole copy has decrypted, the five work folders alone are moved into place.
"""

import os
import subprocess
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import zstandard

from core.errors import Refusal
from snapshots.cipher import DamagedCopy, Read, decrypt
from snapshots.selection import WORK_FOLDERS
from snapshots.tar import PIPE_BYTES, running_tar

STAGING = ".incoming-work-folder"
_BATCH_BLOCKS = 8
_FLUSH_EVERY_S = 0.1
_MAX_WINDOW_BYTES = 16 * 1024 * 1024
_EXTRACT = [
    "--extract",
    "--read-full-records",
    "--ignore-zeros",  # read to the end, so that the final block is always checked
    "--preserve-permissions",
    "--no-same-owner",
    "--xattrs",
    "--xattrs-include=user.*",
    "--xattrs-include=system.posix_acl_*",
    "--warning=no-timestamp",
]


def restore(read: Read, key: bytes, home: Path) -> None:
    """Needs root, and that nothing of the home's owner is running. On disk when it returns."""
    staging = home / STAGING
    arrived = staging / "arrived"
    owner = home.stat()
    _remove(staging)
    try:
        arrived.mkdir(parents=True)
        os.chown(arrived, owner.st_uid, owner.st_gid)
        with _flushing_meanwhile(home):
            _unpack(read, key, staging, owner)
        names = os.listdir(arrived)
        if strangers := [name for name in names if os.fsencode(name) not in WORK_FOLDERS]:
            raise Refusal(f"the copy holds {strangers[0]!r}, which is not part of a work folder")
        for name in names:
            _remove(home / name)
            os.rename(arrived / name, home / name)
    finally:
        _remove(staging)
    _flush(home)


def _flush(home: Path) -> None:
    subprocess.run(["sync", "--file-system", home], check=True)


@contextmanager
def _flushing_meanwhile(home: Path) -> Iterator[None]:
    """Left to itself, the kernel would keep the disk idle until the last flush."""
    unpacked = threading.Event()

    def keep_flushing() -> None:
        while not unpacked.wait(_FLUSH_EVERY_S):
            _flush(home)

    with ThreadPoolExecutor(1) as pool:
        flushing = pool.submit(keep_flushing)
        try:
            yield
        finally:
            unpacked.set()
    flushing.result()


def _unpack(read: Read, key: bytes, staging: Path, owner: os.stat_result) -> None:
    (staging / "usr").mkdir()
    for name in ("bin", "lib", "lib64"):
        (staging / name).symlink_to(f"usr/{name}")
    shut_in = 'mount --bind -o ro /usr usr && exec unshare --root=. --wd=/arrived "$@"'
    # The one capability lets tar set attributes on a read-only file and link into a closed folder.
    as_owner = [
        *("unshare", "--mount", "sh", "-c", shut_in, "sh"),
        *("setpriv", f"--reuid={owner.st_uid}", f"--regid={owner.st_gid}", "--clear-groups"),
        *("--inh-caps=+dac_override", "--ambient-caps=+dac_override"),
    ]
    decompressor = zstandard.ZstdDecompressor(max_window_size=_MAX_WINDOW_BYTES)
    with running_tar(_EXTRACT, staging, launcher=as_owner) as tar:
        assert tar.stdin
        archive = decompressor.stream_writer(tar.stdin, write_size=PIPE_BYTES // 4)
        try:
            _write_meanwhile(decrypt(read, key), archive.write)
        except zstandard.ZstdError as error:
            raise DamagedCopy from error


def _write_meanwhile(blocks: Iterator[bytes], write: Callable[[bytes], object]) -> None:
    """Decrypting and decompressing take about as long as each other, so each has a thread."""
    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(write, b"")
        while batch := b"".join(islice(blocks, _BATCH_BLOCKS)):
            writing.result()
            writing = pool.submit(write, batch)
        writing.result()


def _remove(folder: Path) -> None:
    # shutil.rmtree recurses, and a work folder may be nested deeper than Python's stack.
    subprocess.run(["rm", "-rf", "--one-file-system", "--", folder], check=True)
