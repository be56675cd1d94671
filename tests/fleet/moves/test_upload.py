"""Uploading an image to several projects. tests/lab/test_disk_image.py has the real SSH."""

import hashlib

from fleet.images import upload
from lab.simulated import simulated_cloud
from tests.fleet.harness import running_fleet

DISK = b"a compressed disk"
SHA256 = hashlib.sha256(DISK).hexdigest()
MANIFEST = {
    "version": "two",
    "software_version": "0.1.0",
    "variant": "slim",
    "disk_bytes": len(DISK),
    "disk_sha256": SHA256,
    "file_sha256": SHA256,
    "site_labels": {},
    "debian_packages": {},
    "python_packages": {},
}


def test_each_project_gets_one_copy_even_when_one_fails_at_first(tmp_path, monkeypatch):
    written = []
    monkeypatch.setattr(upload, "write_disk", lambda _, key, file, *__: written.append(file.read()))
    settings = {"cloud": {"projects": ["main", "second"]}}
    with simulated_cloud(tmp_path / "second") as second, running_fleet(tmp_path, settings) as api:
        project = api.controller.clouds["second"]
        project.settings = project.settings.model_copy(update={"endpoint": second.endpoint})
        api.request("PUT", "/secrets/HCLOUD_TOKEN_SECOND", json={"value": second.token})
        for sim in (api.sim, second):
            sim.backend.start_rescue = lambda server_id, _, start=sim.backend.start: start(
                server_id
            )

        def send():
            api.request("PUT", f"/image-disks/{SHA256}", content=DISK)
            state = api.outcome(api.post("/images", **MANIFEST))["state"]
            clouds = (api.sim.cloud, second.cloud)
            assert not any(cloud.servers or cloud.ssh_keys for cloud in clouds)
            assert not list(api.folder.glob("files/disks/*"))
            return state, [len(cloud.images) - 1 for cloud in clouds]

        second.cloud.faults.inject("quota", "create_image")
        assert send() == ("failed", [1, 0])
        assert "second lacks image two" in api.refusal("POST", "/images/two/promote")
        assert send() == send() == ("done", [1, 1])
        assert written == [DISK] * 3

        api.add_customer(project="second")
        assert api.hire()["computer"]["image_version"] == "0.1.0"
        api.request("DELETE", "/images/two")
        assert (len(api.sim.cloud.images), len(second.cloud.images)) == (1, 1)
