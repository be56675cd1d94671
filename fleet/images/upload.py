"""Takes a built disk to Hetzner, which has no upload of its own.

A scratch server boots the rescue system, its disk is overwritten, and its snapshot is the image.
"""

import time
from contextlib import suppress
from pathlib import Path

from core.errors import Refusal
from fleet.cloud import imaging, labels, power, rescue, resources
from fleet.cloud.errors import CloudError
from fleet.controller import Controller
from fleet.operations.engine import cancellable, check_in, operation, operation_id, step
from fleet.snapshots.quota import count_others
from images.disk_manifest import DiskManifest
from images.upload import RescueUnreachable, public_key, write_disk

DISK_LABEL = "fleet/disk"
RETRY_S = 1


def disk_path(controller: Controller, file_sha256: str) -> Path:
    return controller.files("disks") / file_sha256


def image_labels(built: DiskManifest) -> labels.Labels:
    return {**built.site_labels, labels.IMAGE: built.version, DISK_LABEL: built.disk_sha256[:32]}


def _own(controller: Controller) -> labels.Labels:
    return {labels.FLEET: controller.fleet_id, labels.OPERATION: operation_id()}


def _key_seed(controller: Controller) -> bytes:
    return controller.vault.derive(f"rescue {operation_id()}")


@operation("image.upload")
def upload_image(
    projects: list[str], file_sha256: str, disk_bytes: int, disk_sha256: str, tags: labels.Labels
) -> None:
    """A project that is done keeps its image; uploading again goes on with the others."""
    try:
        for project in projects:
            try:
                with cancellable():
                    server_id, address = start_rescue_system(project)
                    send_disk(address, file_sha256, disk_bytes, disk_sha256)
                    snapshot_disk(project, server_id, tags)
            except Exception:
                clear_away(project, ["servers", "ssh_keys", "images"])
                raise
            clear_away(project, ["servers", "ssh_keys"])
    finally:
        forget_disk(file_sha256)


@step("starting a server in the rescue system")
def start_rescue_system(controller: Controller, project: str) -> tuple[int, str]:
    name = f"image-upload-{operation_id().partition('_')[2]}"
    cloud, key = controller.clouds[project], public_key(_key_seed(controller))
    server = rescue.ensure_rescue_server(cloud, name, _own(controller), key, check_in)
    return server["id"], server["public_net"]["ipv4"]["ip"]


@step("writing the disk")
def send_disk(
    controller: Controller, address: str, file_sha256: str, disk_bytes: int, disk_sha256: str
) -> None:
    deadline = time.monotonic() + controller.settings.cloud.first_contact_s
    while True:
        try:
            with disk_path(controller, file_sha256).open("rb") as file:
                write_disk(address, _key_seed(controller), file, disk_bytes, disk_sha256)
            return
        except RescueUnreachable as error:
            if time.monotonic() > deadline:
                raise Refusal(
                    f"the controller cannot reach the rescue system at {address}, port 22: {error}"
                ) from None
        check_in()
        time.sleep(RETRY_S)


@step("taking the snapshot")
def snapshot_disk(
    controller: Controller, project: str, server_id: int, tags: labels.Labels
) -> None:
    cloud = controller.clouds[project]
    power.power_off(cloud, server_id)
    description = f"Fleet image {tags[labels.IMAGE]}"
    imaging.ensure_snapshot(cloud, server_id, _own(controller), tags, description, check_in)


@step("deleting the server")
def clear_away(controller: Controller, project: str, collections: list[str]) -> None:
    cloud = controller.clouds[project]
    for collection in collections:
        for resource in resources.labelled(cloud, collection, _own(controller)):
            resources.delete(cloud, collection, resource["id"])


@step("finishing")
def forget_disk(controller: Controller, file_sha256: str) -> None:
    disk_path(controller, file_sha256).unlink(missing_ok=True)
    with suppress(CloudError):
        count_others(controller)
