"""Whole disks, as the rescue system leaves them: a sparse file whose last partition is the root."""

from pathlib import Path

from images.programs import run

DISK_NAME = "sda"
_SECTOR_BYTES = 512


def copy_raw_disk(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    run("cp", "--sparse=always", "--reflink=auto", source, target)


def mount_root(disk: Path, target: Path, options: str) -> None:
    start = int(run("partx", "--noheadings", "--output=START", disk).split()[-1])
    target.mkdir(parents=True, exist_ok=True)
    run("mount", "-o", f"loop,offset={start * _SECTOR_BYTES},{options}", disk, target)
