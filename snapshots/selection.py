"""Which parts of an employee's home are its work folder.

Losing work is worse than carrying a cache, so every doubt is settled by carrying: inside a
repository's own folder nothing is a cache, and inside a cache, whatever git tracks is work.
Paths are bytes, relative to the home: a file name need not be text.
"""

import os
import stat
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from pathlib import Path

from core.errors import Refusal

WORK_FOLDERS = (b"workspace", b"Desktop", b"Documents", b"Downloads", b"Pictures")

# Only names that a tool owns. `dist`, `build`, `target` and `coverage` are also people's names
# for real work; Cargo's `target` is recognised by its tag.
CACHE_NAMES = frozenset(
    {
        b"node_modules",
        b"__pycache__",
        b".cache",
        b".mypy_cache",
        b".nox",
        b".parcel-cache",
        b".pnpm-store",
        b".pytest_cache",
        b".ruff_cache",
        b".tox",
        b".turbo",
    }
)
CACHE_TAG = b"CACHEDIR.TAG"
CACHE_TAG_SIGNATURE = b"Signature: 8a477f597d28d172789f06886806bc55"
GIT_FOLDER_MARKS = frozenset({b"HEAD", b"objects", b"refs"})
GIT_TIMEOUT_S = 60


class Reason(StrEnum):
    OUTSIDE = "outside the work folder"
    CACHE = "cache"
    SPECIAL = "socket or device"


LeaveBehind = Callable[[bytes, Reason], None]
NotePipe = Callable[[bytes], None]


class _Repository:
    def __init__(self, home: bytes, path: bytes) -> None:
        self._home = home
        self._prefix = path + b"/" if path else b""

    def may_track(self, path: bytes) -> bool:
        return self._tracked is None or path in self._tracked

    @cached_property
    def _tracked(self) -> frozenset[bytes] | None:
        """Tracked files and the folders above them; None if git cannot tell."""
        owner = os.stat(self._home)
        root = os.path.join(self._home, self._prefix)
        try:
            # The repository's settings are the employee's. These overrides stop the two ways in
            # which listing files can run a program: a file-system monitor and a lazy fetch.
            listing = subprocess.run(
                ["git", "-c", "core.fsmonitor=false", "ls-files", "-z"],
                cwd=root,
                env={
                    "PATH": os.defpath,
                    "GIT_DIR": ".git",
                    "GIT_WORK_TREE": ".",
                    "GIT_ALLOW_PROTOCOL": "none",
                },
                user=owner.st_uid,
                group=owner.st_gid,
                extra_groups=[],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                check=True,
                timeout=GIT_TIMEOUT_S,
            ).stdout
        except (subprocess.SubprocessError, OSError):
            return None
        tracked: set[bytes] = set()
        for name in listing.split(b"\0")[:-1]:
            path = self._prefix + name
            while path and path not in tracked:
                tracked.add(path)
                path = path.rpartition(b"/")[0]
        return frozenset(tracked)


@dataclass(frozen=True, slots=True)
class _Place:
    repositories: tuple[_Repository, ...]
    in_cache: bool = False
    in_git_folder: bool = False


def select(home: Path, leave_behind: LeaveBehind, note_pipe: NotePipe) -> Iterator[bytes]:
    """Yield the work folder's paths depth first, each folder before what it holds."""
    root = os.fsencode(home)
    try:
        yield from _walk(root, leave_behind, note_pipe)
    except OSError as error:
        where = os.fsdecode(error.filename or root)
        raise Refusal(
            f"the work folder cannot be read at {where[:200]!r}: {error.strerror}"
        ) from error


def _walk(home: bytes, leave_behind: LeaveBehind, note_pipe: NotePipe) -> Iterator[bytes]:
    entries = _entries(home)
    start = _Place((_Repository(home, b""),) if b".git" in entries else ())
    pending: list[tuple[bytes, _Place]] = []
    for name, entry in sorted(entries.items()):
        if name not in WORK_FOLDERS:
            leave_behind(name, Reason.OUTSIDE)
        elif entry.is_dir(follow_symlinks=False):
            pending.append((name, start))
        else:
            yield name

    while pending:
        folder, place = pending.pop()
        entries = _entries(home + b"/" + folder)
        place = _enter(home, folder, entries, place)
        if place.in_cache and not (_tracked(folder, place) or _holds_history(home, folder)):
            leave_behind(folder, Reason.CACHE)
            continue
        yield folder
        for name, entry in entries.items():
            path = folder + b"/" + name
            if entry.is_dir(follow_symlinks=False):
                pending.append((path, place))
            elif place.in_cache and not _tracked(path, place):
                leave_behind(path, Reason.CACHE)
            elif entry.is_file(follow_symlinks=False) or entry.is_symlink():
                yield path
            elif stat.S_ISFIFO(entry.stat(follow_symlinks=False).st_mode):
                note_pipe(path)
                yield path
            else:
                leave_behind(path, Reason.SPECIAL)


Entries = dict[bytes, "os.DirEntry[bytes]"]


def _entries(folder: bytes) -> Entries:
    with os.scandir(folder) as listing:
        return {entry.name: entry for entry in listing}


def _enter(home: bytes, folder: bytes, entries: Entries, outer: _Place) -> _Place:
    parent, _, name = folder.rpartition(b"/")
    if outer.in_git_folder:
        return outer
    if name == b".git" or entries.keys() >= GIT_FOLDER_MARKS:
        return _Place(outer.repositories, in_git_folder=True)
    if b".git" in entries:
        return _Place((*outer.repositories, _Repository(home, folder)))
    if parent and not outer.in_cache and (name in CACHE_NAMES or _is_tagged_cache(entries)):
        return _Place(outer.repositories, in_cache=True)
    return outer


def _is_tagged_cache(entries: Entries) -> bool:
    # Some tools tag a virtual environment, which may hold what no lock file brings back.
    tag = entries.get(CACHE_TAG)
    if tag is None or b"pyvenv.cfg" in entries or not tag.is_file(follow_symlinks=False):
        return False
    with open(tag.path, "rb") as file:
        return file.read(len(CACHE_TAG_SIGNATURE)) == CACHE_TAG_SIGNATURE


def _tracked(path: bytes, place: _Place) -> bool:
    return any(repository.may_track(path) for repository in place.repositories)


def _holds_history(home: bytes, folder: bytes) -> bool:
    """Whether someone cloned a repository somewhere inside this cache."""
    pending = [home + b"/" + folder]
    while pending:
        entries = _entries(pending.pop())
        if b".git" in entries or entries.keys() >= GIT_FOLDER_MARKS:
            return True
        pending += [item.path for item in entries.values() if item.is_dir(follow_symlinks=False)]
    return False
