import tempfile
from pathlib import Path

import pytest

from tests.updater.rig import make_release, write_payload


@pytest.fixture
def short_path():
    """A folder whose path leaves room for a Unix socket's name."""
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


@pytest.fixture
def release(tmp_path):
    """Builds and signs a release of the product that has a real link."""

    def make(version="2.0", flaw="", **options):
        folder = Path(tempfile.mkdtemp(dir=tmp_path))
        payload = write_payload(folder / "payload", flaw, "linked_release.py")
        return make_release(folder / "release", payload, version, **options)

    return make
