"""An unpacked release is judged by the hashes of its files, never by its name."""

import hashlib
import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from core.durable import sync_folder, write_durably

CONTENTS_FILE = ".contents.json"
# Flushes that wait together share one commit of the file system's journal.
PARALLEL_FLUSHES = 16


def seal(folder: Path, archive_sha256: str) -> None:
    """Put a freshly unpacked release on the disk for certain, and list what it holds."""
    entries = [path for path in folder.rglob("*") if not path.is_symlink()]
    files = [path for path in entries if path.is_file()]
    hashes = {str(path.relative_to(folder)): _hash(path) for path in files}
    with ThreadPoolExecutor(PARALLEL_FLUSHES) as pool:
        list(pool.map(_flush, files))
        list(pool.map(sync_folder, set(entries) - set(files)))
    listing = {"archive": archive_sha256, "files": hashes}
    write_durably(folder / CONTENTS_FILE, json.dumps(listing), mode=0o644)


def holds(folder: Path, archive_sha256: str) -> bool:
    return _intact_archive(folder) == archive_sha256


def is_damaged(folder: Path) -> bool:
    """The image's own release has no listing, and so is never found damaged."""
    return (folder / CONTENTS_FILE).exists() and _intact_archive(folder) is None


def _intact_archive(folder: Path) -> str | None:
    try:
        listing = json.loads((folder / CONTENTS_FILE).read_bytes())
        intact = all(_hash(folder / name) == sha256 for name, sha256 in listing["files"].items())
    except (OSError, ValueError):
        return None
    return str(listing["archive"]) if intact else None


def _hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _flush(path: Path) -> None:
    with path.open("rb") as file:
        os.fsync(file.fileno())
