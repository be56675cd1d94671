import pytest

from core.errors import Refusal
from images.disk import build_disk
from images.disk_contents import identities
from images.disk_manifest import read_manifest


def test_an_identity_in_the_tree_is_found(tmp_path):
    files = {
        "etc/machine-id": "",
        "etc/ssh/sshd_config": "Port 22",
        "etc/ssh/ssh_host_ed25519_key": "key",
        "var/lib/fleet/daemon/link/0a/identity.key": "key",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert identities(tmp_path) == [f"/{name}" for name in list(files)[2:]]


@pytest.mark.parametrize("version", ["", "a b", "../x", "x" * 41, "1.", "1\n"])
def test_a_version_that_is_no_label_is_refused(tmp_path, version):
    with pytest.raises(Refusal, match="cannot name an image"):
        build_disk(tmp_path, "slim", version)


@pytest.mark.parametrize("manifest", [None, b"", b"{}", b"\xff", b"[" * 100_000])
def test_a_folder_without_a_built_image_is_refused(tmp_path, manifest):
    (tmp_path / "disk.raw.zst").touch()
    if manifest is not None:
        (tmp_path / "manifest.json").write_bytes(manifest)
    with pytest.raises(Refusal, match="holds no built image"):
        read_manifest(tmp_path)
