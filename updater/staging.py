"""Puts an admitted release beside the running one. Nothing here changes what runs."""

import math
import shutil
import tempfile
from collections.abc import Collection, Iterable
from pathlib import Path

from core.durable import sync_folder
from core.errors import Refusal
from updater import archives, contents
from updater.trust import AdmittedRelease

MIB = 1024 * 1024
BLOCK_BYTES = 4096
# Left free, so that an update is never what fills the disk.
SPARE_BYTES = 16 * MIB


def stage(
    release: AdmittedRelease, chunks: Iterable[bytes], releases: Path, keep: Collection[str]
) -> None:
    """Make `releases/<version>` whole and durable, or leave no trace and raise.

    `chunks` is read only if the release is not there already. `keep` names the versions in use;
    all others are removed first, which also clears up after a power cut.
    """
    target, draft = releases / release.version, releases / ".draft"
    try:
        prune(releases, {*keep, release.version})
        if contents.holds(target, release.archive.sha256):
            return
        _require_space(release, releases)
        with tempfile.TemporaryFile(dir=releases) as download:
            download.writelines(archives.checked(chunks, release.archive))
            download.seek(0)
            draft.mkdir()
            draft.chmod(0o755)
            archives.unpack(download, release.archive, draft)
        contents.seal(draft, release.archive.sha256)
        shutil.rmtree(target, ignore_errors=True)
        draft.rename(target)
        sync_folder(releases)
    except OSError as error:
        raise Refusal(f"cannot write release {release.version}: {error.strerror}") from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def prune(releases: Path, keep: Collection[str]) -> None:
    for folder in releases.iterdir():
        if folder.name not in keep:
            shutil.rmtree(folder, ignore_errors=True)


def _require_space(release: AdmittedRelease, releases: Path) -> None:
    archive = release.archive
    needed = archive.size + archive.unpacked_size + archive.entries * BLOCK_BYTES + SPARE_BYTES
    free = shutil.disk_usage(releases).free
    if free < needed:
        raise Refusal(
            f"release {release.version} needs {math.ceil(needed / MIB)} MiB but the disk has "
            f"{free // MIB} free; free some space and resume the rollout"
        )
