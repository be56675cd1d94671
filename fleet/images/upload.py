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
from images.upload import RescueUnreachable, public_key, write_disk

DISK_LABEL = "fleet/disk"
RETRY_S = 1


def disk_path(controller: Controller, file_sha256: str) -> Path:
    return controller.files("disks") / file_sha256


def _own(controller: Controller) -> labels.Labels:
    return {labels.FLEET: controller.fleet_id, labels.OPERATION: operation_id()}


def _key_seed(controller: Controller) -> bytes:
    return controller.vault.derive(f"rescue {operation_id()}")


@operation("image.upload")
def upload_image(
    version: str, file_sha256: str, disk_bytes: int, disk_sha256: str, sites: labels.Labels
) -> None:
    tags = sites | {labels.IMAGE: version, DISK_LABEL: disk_sha256[:32]}
    try:
        with cancellable():
            server_id, address = start_rescue_system()
            send_disk(address, file_sha256, disk_bytes, disk_sha256)
            snapshot_disk(server_id, tags)
    except Exception:
        clear_upload(file_sha256, ["servers", "ssh_keys", "images"])
        raise
    clear_upload(file_sha256, ["servers", "ssh_keys"])


@step("starting a server in the rescue system")
def start_rescue_system(controller: Controller) -> tuple[int, str]:
    name = f"image-upload-{operation_id().partition('_')[2]}"
    key = public_key(_key_seed(controller))
    server = rescue.ensure_rescue_server(controller.cloud, name, _own(controller), key, check_in)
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
def snapshot_disk(controller: Controller, server_id: int, tags: labels.Labels) -> None:
    power.power_off(controller.cloud, server_id)
    description = f"Fleet image {tags[labels.IMAGE]}"
    own = _own(controller)
    imaging.ensure_snapshot(controller.cloud, server_id, own, tags, description, check_in)


@step("deleting the server")
def clear_upload(controller: Controller, file_sha256: str, collections: list[str]) -> None:
    disk_path(controller, file_sha256).unlink(missing_ok=True)
    for collection in collections:
        for resource in resources.labelled(controller.cloud, collection, _own(controller)):
            resources.delete(controller.cloud, collection, resource["id"])
    with suppress(CloudError):
        count_others(controller)
