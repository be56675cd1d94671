import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from core.errors import Refusal
from images.cache import cached
from images.payload import build_payload, copy_files, fingerprint
from images.tree import image_layers


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FLEET_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_concurrent_callers_share_one_build():
    builds = []

    def build(draft):
        builds.append(draft)
        time.sleep(0.1)
        (draft / "file").write_text("whole")

    with ThreadPoolExecutor(4) as pool:
        folders = set(pool.map(lambda _: cached("thing", ["recipe"], build), range(4)))
    assert len(builds) == 1
    assert [(folder / "file").read_text() for folder in folders] == ["whole"]


def test_recipes_that_differ_only_in_their_cuts_get_different_folders():
    assert cached("thing", ["ab", "c"], print) != cached("thing", ["a", "bc"], print)


def test_an_interrupted_build_leaves_nothing_to_be_taken_for_whole(cache):
    def interrupted(draft):
        (draft / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cached("thing", ["recipe"], interrupted)
    assert not [path for path in cache.iterdir() if path.is_dir()]
    assert not list(cached("thing", ["recipe"], print).iterdir())


def test_a_strict_umask_does_not_reach_the_image(tmp_path):
    previous = os.umask(0o077)
    try:
        (tmp_path / "source/etc").mkdir(parents=True)
        (tmp_path / "source/etc/file").touch()
        folder = cached("thing", [], lambda draft: copy_files(tmp_path / "source", draft))
    finally:
        os.umask(previous)
    modes = [path.stat().st_mode & 0o777 for path in (folder, folder / "etc", folder / "etc/file")]
    assert modes == [0o755, 0o755, 0o644]


def test_an_edit_changes_the_fingerprint_and_bytecode_does_not(tmp_path):
    (tmp_path / "__pycache__").mkdir()
    (tmp_path / "module.py").write_text("one")
    before = list(fingerprint([tmp_path]))
    (tmp_path / "__pycache__/module.pyc").touch()
    assert list(fingerprint([tmp_path])) == before
    (tmp_path / "module.py").write_text("two")
    assert list(fingerprint([tmp_path])) != before


def test_unknown_choices_are_refused_before_anything_is_built(tmp_path, cache):
    with pytest.raises(Refusal, match="choose from slim, full"):
        image_layers("huge")
    with pytest.raises(Refusal, match="not a version"):
        image_layers(version="../1")
    with pytest.raises(Refusal, match="choose from computer, gateway"):
        build_payload("toaster", tmp_path)
    assert not cache.exists()
