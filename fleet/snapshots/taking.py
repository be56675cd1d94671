"""The steps that take a computer's snapshot, and that delete one."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime

from sqlalchemy import delete

from core.errors import Refusal
from core.link.calls import LinkDown
from core.link.moves import FlushDisk
from fleet.cloud import imaging, labels, resources
from fleet.cloud.errors import CloudError
from fleet.cloud.hetzner import Resource
from fleet.controller import Controller
from fleet.employees.tables import Employee
from fleet.machines.lifecycle import new_labels
from fleet.machines.tables import Machine
from fleet.operations.engine import cancellable, check_in, operation, step
from fleet.snapshots.quota import SNAPSHOT_LABEL
from fleet.snapshots.tables import Snapshot, SnapshotState

PURPOSE_LABEL = "fleet/purpose"

log = logging.getLogger(__name__)


def identity(controller: Controller, snapshot_id: str) -> labels.Labels:
    return {labels.FLEET: controller.fleet_id, SNAPSHOT_LABEL: snapshot_id}


@step("taking the snapshot")
def take_snapshot(controller: Controller, snapshot_id: str, machine_id: str) -> None:
    with controller.read() as db:
        server_id = db.get_one(Machine, machine_id).server_id
    assert server_id
    snapshot_server(controller, snapshot_id, server_id)


def snapshot_server(controller: Controller, snapshot_id: str, server_id: int) -> None:
    with controller.read() as db:
        snapshot = db.get_one(Snapshot, snapshot_id)
        employee = db.get_one(Employee, snapshot.employee_id)
    image = imaging.ensure_snapshot(
        controller.cloud_of(employee.customer_id),
        server_id,
        identity(controller, snapshot_id),
        new_labels(controller, employee.customer)
        | {labels.EMPLOYEE: employee.name, PURPOSE_LABEL: snapshot.purpose},
        f"{employee.full_name}: {snapshot.purpose}",
        check_in,
    )
    with controller.write() as db:
        note_taken(db.get_one(Snapshot, snapshot_id), image, db.now)


def note_taken(snapshot: Snapshot, image: Resource, at: datetime) -> None:
    snapshot.state, snapshot.taken_at = SnapshotState.AVAILABLE, at
    snapshot.image_id, snapshot.size_gb = image["id"], image["image_size"]
    snapshot.disk_gb = int(image["disk_size"])


def remove_snapshot(controller: Controller, snapshot_id: str) -> None:
    with controller.write() as db:
        if (snapshot := db.get(Snapshot, snapshot_id)) is None:
            return
        snapshot.state = SnapshotState.DELETING
        customer_id = db.get_one(Employee, snapshot.employee_id).customer_id
    cloud = controller.cloud_of(customer_id)
    for image in resources.labelled(cloud, "images", identity(controller, snapshot_id)):
        resources.delete(cloud, "images", image["id"])
    with controller.write() as db:
        db.execute(delete(Snapshot).where(Snapshot.id == snapshot_id))


@step("deleting the snapshot")
def discard_snapshot(controller: Controller, snapshot_id: str) -> None:
    """If the cloud refuses, retention tries again."""
    try:
        remove_snapshot(controller, snapshot_id)
    except CloudError as error:
        log.warning("left snapshot %s to retention: %s", snapshot_id, error)


@contextmanager
def discarded_on_failure(snapshot_id: str) -> Iterator[None]:
    try:
        yield
    except Exception:
        discard_snapshot(snapshot_id)
        raise


@operation("snapshot.create")
def create_snapshot(snapshot_id: str, machine_id: str) -> None:
    with discarded_on_failure(snapshot_id), cancellable():
        flush_disk(machine_id)
        take_snapshot(snapshot_id, machine_id)


@step("asking the computer to write out its files")
def flush_disk(controller: Controller, machine_id: str) -> None:
    # A computer that does not answer is still worth a snapshot.
    with suppress(Refusal, LinkDown):
        controller.hub.call(machine_id, FlushDisk())


@operation("snapshot.delete")
def delete_snapshot(snapshot_id: str) -> None:
    _remove_or_fail(snapshot_id)


_remove_or_fail = step("deleting the snapshot")(remove_snapshot)
