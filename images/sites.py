"""The hosts that an image's package tools fetch from, as those tools report them.

They travel as labels on the image's snapshot, and the controller makes site lists of them.
"""

from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlsplit

from images.overlay import mounted, run_inside

_URLS_BY_LIST = {
    "updates": "apt-get indextargets --no-release-info --format '$(REPO_URI)'",
    "python-packages": (
        "pip config get global.index-url 2>/dev/null || python3 -c 'from pip._internal.models.index"
        ' import PyPI; print(PyPI.url, "//" + PyPI.file_storage_domain)\''
    ),
    "node-packages": "! command -v npm >/dev/null || npm config get registry",
}


def site_labels(layers: Sequence[Path]) -> dict[str, str]:
    with mounted(layers) as root:
        return {
            f"{name}.sites.fleet/{urlsplit(url).hostname}": ""
            for name, script in _URLS_BY_LIST.items()
            for url in run_inside(root, script).split()
        }
