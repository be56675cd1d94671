"""Built folders, kept by a digest of their recipe and shared by every process of this user."""

import hashlib
import os
import shutil
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path


def cache_folder() -> Path:
    return Path(os.environ.get("FLEET_CACHE") or user_cache_path("vezoft-fleet")).absolute()


def digest(recipe: Iterable[str | bytes]) -> str:
    total = hashlib.sha256()
    for part in recipe:
        total.update(hashlib.sha256(part.encode() if isinstance(part, str) else part).digest())
    return total.hexdigest()[:16]


def cached(
    name: str, recipe: Iterable[str | bytes], build: Callable[[Path], None], progress: str = ""
) -> Path:
    """Return the folder for this recipe, after `build` has filled it if it was not there.

    The folder appears whole or not at all. Concurrent callers wait for one build.
    """
    folder = cache_folder() / f"{name}-{digest(recipe)}"
    if folder.exists():
        return folder
    if progress:
        print(progress, file=sys.stderr, flush=True)
    # The trees hold set-uid programs that get no updates, so other users stay out.
    folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            _build_whole(folder, build)
    return folder


def _build_whole(folder: Path, build: Callable[[Path], None]) -> None:
    draft = folder.with_suffix(".draft")
    shutil.rmtree(draft, ignore_errors=True)
    callers_umask = os.umask(0o022)
    try:
        draft.mkdir()
        build(draft)
        draft.rename(folder)
    finally:
        os.umask(callers_umask)
        shutil.rmtree(draft, ignore_errors=True)
