"""From `fleet image build` to machines that run the disk. Promoting needs a lab of its own."""

import hashlib
import json
from datetime import timedelta

import pytest
import zstandard

from core.clock import Clock
from lab.handle import Lab, wait_until
from lab.lifecycle import temporary_lab
from lab.machines.backend import EMULATE_FILE

pytestmark = pytest.mark.timeout(900)


@pytest.fixture(scope="module")
def own_lab(tmp_path_factory):
    with temporary_lab(tmp_path_factory.mktemp("home"), "slim") as folder:
        yield Lab(folder)


@pytest.fixture(scope="module")
def built(own_lab, tmp_path_factory):
    folder = tmp_path_factory.mktemp("image")
    own_lab.fleet("image", "build", folder, "--variant", "slim", "--version", "two")
    return folder


def scratch_servers(lab):
    return [each for each in lab.control.status()["servers"] if "upload" in each["name"]]


def test_the_manifest_pins_what_is_on_the_disk(built):
    manifest = json.loads((built / "manifest.json").read_text())
    assert manifest["debian_packages"]["linux-image-cloud-amd64"].startswith("6.")
    assert any("pynacl" in packages for packages in manifest["python_packages"].values())
    assert any(label.startswith("updates.") for label in manifest["site_labels"])


def test_a_disk_that_is_not_as_built_never_becomes_an_image(own_lab, built, tmp_path):
    disk = zstandard.compress(b"not what was built")
    manifest = json.loads((built / "manifest.json").read_text()) | {"disk_bytes": 18}
    (tmp_path / "disk.raw.zst").write_bytes(disk)
    for file_sha256, complaint in (
        (manifest["file_sha256"], "not the one that its manifest describes"),
        (hashlib.sha256(disk).hexdigest(), "the written disk is not the one that was built"),
    ):
        (tmp_path / "manifest.json").write_text(json.dumps(manifest | {"file_sha256": file_sha256}))
        assert complaint in own_lab.fleet("image", "upload", tmp_path, check=False).stderr
    assert "two" not in {image["version"] for image in own_lab.json("image", "list")}
    assert scratch_servers(own_lab) == []


def test_uploaded_disk_is_promoted_in_stages_and_boots_in_qemu(own_lab, built):
    lab = own_lab
    uploading = lab.json("image", "upload", built, "--detach")
    in_three_days = f"{Clock().now() + timedelta(days=3):%a} 09:00-17:00"
    lab.fleet("customer", "add", "acme")
    lab.fleet("employee", "hire", "ada", "--customer", "acme", "--shift", in_three_days)
    lab.fleet("employee", "hire", "bob", "--customer", "acme", "--shift", "always")
    lab.exec("ada", "mkdir -p workspace && echo kept >workspace/notes")
    lab.fleet("operation", "wait", uploading["id"])
    assert scratch_servers(lab) == []

    def image_of(name):
        return lab.json("employee", "show", name)["computer"]["image_version"]

    def current():
        return next(image["version"] for image in lab.json("image", "list") if image["current"])

    lab.fleet("image", "promote", "two")
    wait_until(lambda: image_of("ada") == "two", "the first move", 180)
    assert current() != "two"
    assert lab.fleet("session", "run", "ada", "--", "cat", "workspace/notes").stdout == "kept\n"
    wait_until(lambda: current() == "two", "the proof")
    assert "bob: its window opens" in lab.json("image", "status")["why"]

    (lab.folder.path / EMULATE_FILE).touch()
    hiring = lab.json("employee", "hire", "eve", "--customer", "acme", "--detach")
    wait_until(lambda: list(lab.folder.path.glob("logs/console-acme-eve-*")), "QEMU")
    (lab.folder.path / EMULATE_FILE).unlink()

    lab.fleet("employee", "set", "bob", "--shift", in_three_days)
    wait_until(lambda: image_of("bob") == "two", "the second move", 180)
    lab.fleet("session", "run", "bob", "--", "true")
    wait_until(lambda: lab.json("image", "status")["state"] == "done", "the promotion's end")

    wait_until(lambda: lab.json("operation", "show", hiring["id"])["finished_at"], "the boot", 600)
    facts = lab.exec("eve", "uname -r; df --output=size -BG /; ip -brief address").stdout.split(
        "\n"
    )
    kernel, _, disk_size, _, private, end = facts
    assert kernel.endswith("-cloud-amd64")
    assert int(disk_size.strip(" G")) > 30
    assert (private.split()[2].startswith("10."), end) == (True, "")
