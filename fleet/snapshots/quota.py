"""Hetzner's snapshot quota cannot be read from its API, so the settings state it."""

from datetime import datetime

from pydantic import Field
from sqlalchemy import func, select

from fleet.cloud import imaging
from fleet.cloud.errors import QuotaSpent
from fleet.controller import Controller
from fleet.machines.tables import Machine
from fleet.settings import SettingsTable
from fleet.snapshots.tables import Snapshot
from fleet.store.base import new_id
from fleet.store.database import Transaction
from fleet.store.facts import read_fact, write_fact
from snapshots.retention import Purpose, expiry, room_for

SNAPSHOT_LABEL = "fleet/snapshot"
_OTHERS = "other-snapshots"


class SnapshotSettings(SettingsTable):
    TABLE = "snapshots"

    quota: int = Field(30, ge=1, le=1_000_000)
    # Kept free for offboarding, quarantine and going back.
    reserve: int = Field(3, ge=0, le=1_000_000)


def count_others(controller: Controller) -> None:
    """Our images, and whatever else is in the projects, take from the same quota."""
    listed = [each for cloud in controller.clouds.values() for each in imaging.all_snapshots(cloud)]
    with controller.write() as db:
        own = set(db.scalars(select(Snapshot.id)))
        others = sum(image["labels"].get(SNAPSHOT_LABEL) not in own for image in listed)
        write_fact(db, _OTHERS, str(others))


def held(db: Transaction) -> int:
    return db.scalars(select(func.count(Snapshot.id))).one() + int(read_fact(db, _OTHERS) or 0)


def room(db: Transaction, purpose: Purpose) -> int:
    settings = db.controller.settings.table(SnapshotSettings)
    return room_for(purpose, held(db), settings.quota, settings.reserve)


def places_for_moves(db: Transaction, at_most: int) -> list[datetime]:
    """From when each place that moves may use is free, as snapshots expire."""
    settings = db.controller.settings.table(SnapshotSettings)
    rows = db.execute(select(Snapshot.purpose, Snapshot.taken_at))
    ends = sorted(end for purpose, taken_at in rows if (end := expiry(purpose, taken_at)))
    free = settings.quota - settings.reserve - held(db)
    return ([db.now] * min(free, at_most) + ends[max(0, -free) :])[:at_most]


def describe_quota(db: Transaction) -> str:
    settings = db.controller.settings.table(SnapshotSettings)
    return (
        f"the snapshot quota is spent ({held(db)} of {settings.quota} held, and "
        f"{settings.reserve} are kept for offboarding and recovery); delete a snapshot, or have "
        "Hetzner raise the quota and set `snapshots.quota`"
    )


def plan_snapshot(db: Transaction, computer: Machine, purpose: Purpose, note: str = "") -> Snapshot:
    if room(db, purpose) <= 0:
        raise QuotaSpent(describe_quota(db))
    snapshot = Snapshot(
        id=new_id("snap"),
        employee_id=computer.employee_id,
        purpose=purpose,
        note=note,
        taken_at=db.now,
        server_type=computer.server_type,
        image_version=computer.image_version,
        image_sites=computer.image_sites,
    )
    db.add(snapshot)
    db.flush()
    return snapshot
