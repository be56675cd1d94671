"""Power cuts at every write, and a disk that is really full."""

import errno
import os
import shutil
import stat
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from core.errors import Refusal
from core.link.spool import Spool
from core.link.updates import SystemUpdateFailed
from tests.updater.rig import (
    Caller,
    describe,
    launched,
    make_release,
    served_by,
    stage_release,
    switch,
    write_image,
    write_payload,
)
from updater import contents
from updater.launcher.installation import Installation

WRITES = {"open", "os.mkdir", "os.rename", "os.symlink", "os.remove", "os.rmdir", "os.chmod"}


class Disk:
    """Records, before each write, every tree that a power cut might leave.

    A file's content and a folder's names are certain only once they have been flushed. Each may
    be as last flushed or as it is now, which gives four trees for an instant.
    """

    def __init__(self, root):
        self.root = root
        self.wrecks = set()
        self.watching = False
        self._descriptors = {}  # Held open, so that no inode's number is used twice.
        self._flushed = {}
        for path in [root, *root.rglob("*")]:
            self.flush(self._inode(path))

    def flush(self, inode):
        self._flushed[inode] = self._present(inode)

    def cut_power(self):
        was, self.watching = self.watching, False
        for names in (True, False):
            for data in (True, False):
                self.wrecks.add(self._tree(self._inode(self.root), names, data))
        self.watching = was

    def _inode(self, path):
        if path.is_symlink():
            return str(path.readlink())
        inode = path.stat().st_ino
        if inode not in self._descriptors:
            self._descriptors[inode] = os.open(path, os.O_RDONLY)
        return inode

    def _present(self, inode):
        if isinstance(inode, str):
            return inode
        path = Path(f"/proc/self/fd/{self._descriptors[inode]}")
        if not stat.S_ISDIR(path.stat().st_mode):
            return path.read_bytes()
        with suppress(FileNotFoundError):
            return {child.name: self._inode(child) for child in path.iterdir()}
        return {}

    def _tree(self, inode, names_survive, data_survives):
        node = self._present(inode)
        if isinstance(node, bytes):
            return node if data_survives else self._flushed.get(inode, b"")
        if isinstance(node, str):
            return node
        children = node if names_survive else self._flushed.get(inode, {})
        return frozenset(
            (name, self._tree(child, names_survive, data_survives))
            for name, child in children.items()
        )

    def close(self):
        for descriptor in self._descriptors.values():
            os.close(descriptor)


def restore(tree, path):
    if isinstance(tree, bytes):
        path.write_bytes(tree)
    elif isinstance(tree, str):
        path.symlink_to(tree)
    else:
        path.mkdir(parents=True)
        for name, child in tree:
            restore(child, path / name)


def wrecks_of(root, work, monkeypatch):
    disk, real_fsync = Disk(root), os.fsync

    def fsync(descriptor):
        disk.cut_power()
        real_fsync(descriptor)
        disk.watching = False
        disk.flush(disk._inode(Path(os.readlink(f"/proc/self/fd/{descriptor}"))))
        disk.watching = True

    sys.addaudithook(lambda event, _: disk.watching and event in WRITES and disk.cut_power())
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        patch.setattr(contents, "PARALLEL_FLUSHES", 1)
        disk.watching = True
        try:
            work()
        finally:
            disk.watching = False
    disk.cut_power()
    disk.close()
    return disk.wrecks


@pytest.fixture
def release(tmp_path):
    return make_release(tmp_path / "release", write_payload(tmp_path / "payload"), "2.0")


def install(root, release):
    stage_release(release, root / "releases", {"1.0"})
    installation = Installation(root)
    installation.advance(installation.state.begin_trial("2.0"))
    return installation


def boot_each(wrecks, under, release):
    """Start a real launcher on each distinct state; check every wreck's files, and try again."""
    started, booted = set(), set()
    for number, wreck in enumerate(wrecks):
        root = under / str(number) / "computer"
        restore(wreck, root)
        files = dict(wreck)
        version = Installation(root).state.current
        assert (root / "current").resolve().name == version
        assert not contents.is_damaged(root / "releases" / version)
        starting = dict(files["releases"])[version]
        if (kind := (files.get("state.json"), files["current"], starting)) not in booted:
            booted.add(kind)
            with launched(root):
                assert describe(root)["current"] == version
        started.add(version)
        stage_release(release, root / "releases", {"1.0"})
        assert sorted(os.listdir(root / "releases")) == ["1.0", "2.0"]
    return started


def test_a_power_cut_at_every_write_of_an_install(short_path, release, monkeypatch):
    root = write_image(short_path)

    def work():
        installation = install(root, release)
        installation.change(installation.state.commit())

    wrecks = wrecks_of(root, work, monkeypatch)
    assert len(wrecks) > 20
    assert boot_each(wrecks, short_path, release) == {"1.0", "2.0"}


def test_a_power_cut_at_every_write_of_a_rollback(short_path, release, monkeypatch):
    root = write_image(short_path)
    installation = install(root, release)
    rolled_back = installation.state.abandon("2.0", "crashed", blamed=True)
    wrecks = wrecks_of(root, lambda: installation.change(rolled_back), monkeypatch)
    assert boot_each(wrecks, short_path, release) == {"1.0", "2.0"}


@pytest.fixture
def small_disk(short_path):
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=24m", "tmpfs", short_path], check=True)
    yield short_path
    subprocess.run(["umount", "--lazy", short_path], check=True)


def fill(disk, leaving=0):
    with (disk / "filler").open("ab", buffering=0) as filler:
        with pytest.raises(OSError, match=os.strerror(errno.ENOSPC)):  # noqa: PT012
            while True:
                filler.write(bytes(1 << 20))
        filler.truncate(filler.tell() - leaving)


def test_a_full_disk_at_each_stage_leaves_a_working_version(small_disk, release):
    root = write_image(small_disk)
    fill(small_disk)
    with launched(root):
        served_by(root, "1.0")
        with pytest.raises(Refusal, match=r"needs 17 MiB but the disk has 0 free"):
            stage_release(release, root / "releases", {"1.0"})

        (small_disk / "filler").unlink()
        stage_release(release, root / "releases", {"1.0"})
        fill(small_disk)
        assert "No space left" in switch(root, "2.0")["refusal"]
        served_by(root, "1.0")

        (small_disk / "filler").unlink()
        switch(root, "2.0")
        served_by(root, "2.0")
        fill(small_disk)
        Caller(root).ask("roll-back", reason="crashed")
        served_by(root, "1.0")
        assert "2.0" in describe(root)["failed"]


def test_a_disk_that_fills_during_unpacking_leaves_no_trace(small_disk, release, monkeypatch):
    root = write_image(small_disk)
    roomy = shutil.disk_usage(small_disk)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: roomy)
    for blocks in range(2):
        fill(small_disk, leaving=blocks * 4096)
        with pytest.raises(Refusal, match="No space left"):
            stage_release(release, root / "releases", {"1.0"})
        assert os.listdir(root / "releases") == ["1.0"]


def test_a_full_disk_refuses_new_reports_and_does_not_end_the_link(small_disk):
    spool = Spool(small_disk / "reports.db")
    spool.add(SystemUpdateFailed(note="first"))
    fill(small_disk)
    with pytest.raises(OSError, match="cannot store a report"):
        spool.add(SystemUpdateFailed(note="second"))
    [waiting] = spool.after(0, 10)
    spool.drop_through(waiting.sequence)
    assert spool.after(waiting.sequence, 10) == []
