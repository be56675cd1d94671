from collections import Counter
from datetime import datetime

from anyio import to_thread
from fastapi import Request as HttpRequest
from pydantic import BaseModel
from sqlalchemy import select

from core.errors import Refusal
from fleet.access.caller import Caller
from fleet.cloud import resources
from fleet.cloud.errors import QuotaSpent
from fleet.controller import Controller
from fleet.errors import Conflict, NotFound
from fleet.images.catalogue import all_images, find_image, latest_promotion, version_of
from fleet.images.promotion import promote, set_state
from fleet.images.status import PromotionView, promotion_view
from fleet.images.tables import Promotion, PromotionState
from fleet.images.upload import DISK_LABEL, disk_path, upload_image
from fleet.journal.chain import record
from fleet.machines.images import CURRENT_IMAGE, current_image_id
from fleet.machines.tables import Duty, Machine
from fleet.operations.engine import Request, unfinished_in
from fleet.operations.routes import OperationView
from fleet.routing import Observer, Operator, TheController, api_router
from fleet.snapshots.quota import count_others, describe_quota, room
from fleet.store.database import Transaction
from fleet.store.facts import write_fact
from fleet.uploads import save_body
from images.disk_manifest import MAX_DISK_BYTES, DiskManifest, Sha256, sha256_of
from snapshots.retention import Purpose

LANE = "images"

router = api_router("images")


class ImageView(BaseModel):
    id: int
    version: str
    # New machines boot it.
    current: bool
    machines: int
    size_gb: float | None
    disk: str | None
    created_at: datetime


@router.get("/images")
def list_images(controller: TheController, caller: Observer) -> list[ImageView]:
    images = all_images(controller)
    with controller.read() as db:
        current = current_image_id(db, images)
        users = Counter(db.scalars(select(Machine.image_version).where(Machine.duty != Duty.SPARE)))
    return [
        ImageView(
            id=image["id"],
            version=version_of(image),
            current=image["id"] == current,
            machines=users[version_of(image)],
            size_gb=image["image_size"],
            disk=image["labels"].get(DISK_LABEL),
            created_at=image["created"],
        )
        for image in images
    ]


@router.put("/image-disks/{sha256}", status_code=204)
async def put_disk(
    controller: TheController, caller: Operator, sha256: Sha256, request: HttpRequest
) -> None:
    """The compressed disk. `POST /images` then takes it to Hetzner."""
    path = disk_path(controller, sha256)
    await save_body(request, path, MAX_DISK_BYTES)
    if await to_thread.run_sync(sha256_of, path) != sha256:
        path.unlink()
        raise Refusal("the disk is not the one that its manifest describes; build it again")


@router.post("/images", status_code=202)
def add_image(controller: TheController, caller: Operator, built: DiskManifest) -> OperationView:
    if not disk_path(controller, built.file_sha256).exists():
        raise Conflict("the controller does not have this disk; send it first")
    images = all_images(controller)
    if built.version in map(version_of, images):
        raise Conflict(f"image {built.version} already exists; build with another --version")
    count_others(controller)
    with controller.write() as db:
        if busy := unfinished_in(db, LANE):
            raise Conflict(f"an upload is under way; see `fleet operation wait {busy.id}`")
        if not room(db, Purpose.MANUAL):
            raise QuotaSpent(describe_quota(db))
        if current := current_image_id(db, images):
            # Otherwise the newest image would reach new machines before it is promoted.
            write_fact(db, CURRENT_IMAGE, str(current))
        request = Request(None, LANE, built.version, caller.actor)
        disk = (built.file_sha256, built.disk_bytes, built.disk_sha256)
        started = upload_image.start(db, request, built.version, *disk, dict(built.site_labels))
        return OperationView.model_validate(started)


@router.delete("/images/{version}", status_code=204)
def delete_image(controller: TheController, caller: Operator, version: str) -> None:
    """Machines made from it keep working, and so do their snapshots."""
    image = find_image(controller, version)
    images = all_images(controller)
    with controller.write() as db:
        needed = {current_image_id(db, images)}
        if (promotion := latest_promotion(db)) and promotion.state is not PromotionState.DONE:
            needed.add(promotion.image_id)
        if image["id"] in needed:
            raise Conflict(f"image {version_of(image)} is in use; promote another one first")
        record(db, caller.actor, "image.delete", None, version_of(image))
    resources.delete(controller.cloud, "images", image["id"])
    count_others(controller)


@router.post("/images/{version}/promote")
def promote_image(controller: TheController, caller: Operator, version: str) -> PromotionView:
    image = find_image(controller, version)
    count_others(controller)
    with controller.write() as db:
        promote(db, caller.actor, image)
    return show_promotion(controller, caller)


def _promotion(db: Transaction) -> Promotion:
    if (promotion := latest_promotion(db)) is None:
        raise NotFound("no image has been promoted; see `fleet image promote`")
    return promotion


@router.get("/promotion")
def show_promotion(controller: TheController, caller: Observer) -> PromotionView:
    with controller.read() as db:
        return promotion_view(db, _promotion(db))


@router.post("/promotion/pause")
def pause_promotion(controller: TheController, caller: Operator) -> PromotionView:
    """Moves that have started still finish."""
    return _turn(controller, caller, PromotionState.PAUSED, {PromotionState.RUNNING})


@router.post("/promotion/resume")
def resume_promotion(controller: TheController, caller: Operator) -> PromotionView:
    """Failed moves are tried again; an employee that was taken back stays back."""
    count_others(controller)
    stopped = {PromotionState.PAUSED, PromotionState.HALTED}
    return _turn(controller, caller, PromotionState.RUNNING, stopped)


def _turn(
    controller: Controller, caller: Caller, state: PromotionState, allowed: set[PromotionState]
) -> PromotionView:
    with controller.write() as db:
        promotion = _promotion(db)
        if promotion.state not in {state, *allowed}:
            raise Conflict(f"the promotion of {promotion.version} is {promotion.state}")
        set_state(db, caller.actor, promotion, state)
    return show_promotion(controller, caller)
