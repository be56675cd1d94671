"""Brings the record of snapshots up to date after a restore from a backup."""

from datetime import datetime, timedelta

from sqlalchemy import select

from fleet.cloud import imaging, labels, resources
from fleet.cloud.hetzner import Cloud, Resource
from fleet.controller import Controller
from fleet.employees.tables import Employee
from fleet.journal.chain import CONTROLLER, record
from fleet.machines.lookup import computer_of
from fleet.operations.engine import unfinished_in
from fleet.signals import RestoredFromBackup
from fleet.snapshots.quota import SNAPSHOT_LABEL, count_others
from fleet.snapshots.tables import Snapshot, SnapshotState
from fleet.snapshots.taking import PURPOSE_LABEL, identity, note_taken, remove_snapshot
from fleet.store.database import Transaction
from fleet.store.facts import read_fact, write_fact
from snapshots.retention import Purpose

# Long enough to hire again whoever the backup did not know.
ADOPTING_FOR = timedelta(days=30)
_ADOPTING_UNTIL = "adopting-snapshots-until"


def settle_orphans(controller: Controller) -> None:
    """Their operations were lost, but the snapshots may well have been taken."""
    taking = select(Snapshot.id, Employee).where(
        Snapshot.employee_id == Employee.id, Snapshot.state == SnapshotState.TAKING
    )
    with controller.read() as db:
        orphans = [
            (snapshot_id, employee.customer_id)
            for snapshot_id, employee in db.execute(taking).all()
            if not unfinished_in(db, employee.id)
        ]
    for snapshot_id, customer_id in orphans:
        cloud = controller.cloud_of(customer_id)
        images = resources.labelled(cloud, "images", identity(controller, snapshot_id))
        if not images:
            remove_snapshot(controller, snapshot_id)
        elif images[0]["status"] == "available":
            with controller.write() as db:
                note_taken(db.get_one(Snapshot, snapshot_id), images[0], db.now)


def start_adopting(db: Transaction, _: RestoredFromBackup) -> None:
    write_fact(db, _ADOPTING_UNTIL, (db.now + ADOPTING_FOR).isoformat())


def adopt_later_snapshots(controller: Controller) -> None:
    """One taken since the backup may be the only copy of a disk, so it never expires."""
    with controller.read() as db:
        until = read_fact(db, _ADOPTING_UNTIL)
        if until is None or datetime.fromisoformat(until) < db.now:
            return
    unknown = [each for cloud in controller.clouds.values() for each in _unknown(controller, cloud)]
    with controller.write() as db:
        adopted = [image for image in unknown if _adopt(db, image)]
    if adopted:
        count_others(controller)


def _unknown(controller: Controller, cloud: Cloud) -> list[Resource]:
    listed = imaging.all_snapshots(cloud)
    with controller.read() as db:
        known = {None, *db.scalars(select(Snapshot.id))}
    return [
        image
        for image in listed
        if image["labels"].get(labels.FLEET) == controller.fleet_id
        and image["labels"].get(SNAPSHOT_LABEL) not in known
        and image["status"] == "available"
        # It may have been deleted, with its record, since the listing.
        and resources.look_up(cloud, "images", image["id"])
    ]


def _adopt(db: Transaction, image: Resource) -> bool:
    own = image["labels"]
    named = {"customer_id": own[labels.CUSTOMER_ID], "name": own[labels.EMPLOYEE]}
    employee = db.scalar(select(Employee).filter_by(**named))
    if employee is None or db.get(Snapshot, own[SNAPSHOT_LABEL]) is not None:
        return False
    purpose, computer = own[PURPOSE_LABEL], computer_of(db, employee.id)
    snapshot = Snapshot(
        id=own[SNAPSHOT_LABEL],
        employee_id=employee.id,
        purpose=Purpose.EVIDENCE if purpose == Purpose.EVIDENCE else Purpose.MANUAL,
        note=f"{purpose}, taken after the backup",
        image_sites=computer.image_sites if computer else {},
    )
    note_taken(snapshot, image, datetime.fromisoformat(image["created"]))
    db.add(snapshot)
    target = (employee.customer_id, employee.full_name)
    record(db, CONTROLLER, "snapshot.adopt", *target, snapshot=snapshot.id)
    return True
