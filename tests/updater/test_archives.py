import io
import tarfile

import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from core.errors import Refusal
from updater import archives
from updater.manifest import Archive, Manifest
from updater.trust import parse_document
from updater.versions import parse_version, rank

LIMITS = Archive(
    file="a.tar.zst", platform="", sha256="0" * 64, size=1, unpacked_size=100, entries=3
)


def test_a_folder_comes_back_as_it_was(tmp_path):
    source, copy = tmp_path / "source", tmp_path / "copy"
    (source / "bin").mkdir(parents=True)
    (source / "bin/tool").write_text("tool")
    (source / "bin/tool").chmod(0o4777)
    (source / "hard").hardlink_to(source / "bin/tool")
    (source / "soft").symlink_to("bin")
    archive = archives.pack(source, tmp_path / "a.tar.zst", "platform")
    copy.mkdir()
    with (tmp_path / "a.tar.zst").open("rb") as file:
        archives.unpack(file, archive, copy)
    assert (copy / "soft/tool").read_text() == (copy / "hard").read_text() == "tool"
    assert (copy / "bin/tool").stat().st_mode & 0o7777 == 0o755


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ([("../out", tarfile.REGTYPE, 0)], "outside"),
        ([("/out", tarfile.REGTYPE, 0)], "outside"),
        ([("pipe", tarfile.FIFOTYPE, 0)], "not a file"),
        ([("up", tarfile.SYMTYPE, 0), ("up/out", tarfile.SYMTYPE, 0)], "below a symbolic link"),
        ([("big", tarfile.REGTYPE, 101)], "more than its manifest"),
        ([(name, tarfile.DIRTYPE, 0) for name in "abcd"], "more than its manifest"),
    ],
)
def test_even_a_signed_archive_stays_inside_its_folder_and_limits(tmp_path, entries, cause):
    raw = io.BytesIO()
    with tarfile.open(fileobj=raw, mode="w") as tar:
        for name, kind, size in entries:
            entry = tarfile.TarInfo(name)
            entry.type, entry.size, entry.linkname = kind, size, ".."
            tar.addfile(entry, io.BytesIO(bytes(size)))
    (tmp_path / "release").mkdir()
    with pytest.raises(Refusal, match=cause):
        archives.unpack(
            io.BytesIO(zstandard.compress(raw.getvalue())), LIMITS, tmp_path / "release"
        )
    assert [path.name for path in tmp_path.iterdir()] == ["release"]


@given(st.text() | st.just("[" * 50_000))
def test_other_text_is_no_manifest(text):
    with pytest.raises(Refusal, match="not a valid manifest"):
        parse_document(Manifest, text)


def test_versions_have_the_order_of_semantic_versioning():
    order = ["0.9", "1.0.0-2", "1.0.0-alpha", "1.0.0-rc.2", "1.0.0-rc.10", "1.0.0", "1.2", "1.10"]
    assert sorted(set(order), key=rank) == order
    assert rank("1.2") == rank(" V1.2.0\n")


@given(st.text("0123456789.-/v \n", max_size=12) | st.text())
def test_a_version_is_always_a_plain_folder_name(typed):
    try:
        version = parse_version(typed)
    except Refusal:
        return
    assert version[0].isdigit()
    assert version.isascii()
    assert not {"/", " ", "\n"} & set(version)


@given(st.lists(st.integers(0, 999), min_size=6, max_size=6))
def test_versions_compare_by_number(numbers):
    one, other = numbers[:3], numbers[3:]
    assert (rank(".".join(map(str, one))) < rank(".".join(map(str, other)))) == (one < other)
