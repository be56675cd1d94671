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
from fleet.images.catalogue import current_version, known_version, latest_promotion, read_catalogue
from fleet.images.promotion import promote, set_state
from fleet.images.status import PromotionView, promotion_view
from fleet.images.tables import Promotion, PromotionState
from fleet.images.upload import DISK_LABEL, disk_path, image_labels, upload_image
from fleet.journal.chain import record
from fleet.machines.images import CURRENT_IMAGE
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
    name: str
    version: str
    # New machines boot it.
    current: bool
    machines: int
    size_gb: float | None
    created_at: datetime
    # The snapshot's id in each project that has it.
    projects: dict[str, int]


@router.get("/images")
def list_images(controller: TheController, caller: Observer) -> list[ImageView]:
    catalogue = read_catalogue(controller)
    with controller.read() as db:
        current = current_version(db, catalogue)
        users = Counter(db.scalars(select(Machine.image_version).where(Machine.duty != Duty.SPARE)))
    return [
        ImageView(
            name=version,
            version=version,
            current=version == current,
            machines=users[version],
            size_gb=next(iter(copies.values()))["image_size"],
            created_at=min(image["created"] for image in copies.values()),
            projects={project: image["id"] for project, image in copies.items()},
        )
        for version, copies in catalogue.items()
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
    catalogue, tags = read_catalogue(controller), image_labels(built)
    copies = catalogue.get(built.version, {})
    if any(image["labels"].get(DISK_LABEL) != tags[DISK_LABEL] for image in copies.values()):
        disk_path(controller, built.file_sha256).unlink()
        raise Conflict(f"another image is called {built.version}; build with another --version")
    lacking = [project for project in controller.clouds if project not in copies]
    count_others(controller)
    with controller.write() as db:
        if busy := unfinished_in(db, LANE):
            raise Conflict(f"an upload is under way; see `fleet operation wait {busy.id}`")
        if room(db, Purpose.MANUAL) < len(lacking):
            raise QuotaSpent(describe_quota(db))
        # Otherwise the newest image would reach new machines before it is promoted.
        write_fact(db, CURRENT_IMAGE, current_version(db, catalogue))
        request = Request(None, LANE, built.version, caller.actor)
        disk = (built.file_sha256, built.disk_bytes, built.disk_sha256)
        return OperationView.model_validate(upload_image.start(db, request, lacking, *disk, tags))


@router.delete("/images/{version}", status_code=204)
def delete_image(controller: TheController, caller: Operator, version: str) -> None:
    """Machines made from it keep working, and so do their snapshots."""
    catalogue = read_catalogue(controller)
    version = known_version(catalogue, version)
    with controller.write() as db:
        needed = {current_version(db, catalogue)}
        if (promotion := latest_promotion(db)) and promotion.state is not PromotionState.DONE:
            needed.add(promotion.version)
        if version in needed:
            raise Conflict(f"image {version} is in use; promote another one first")
        record(db, caller.actor, "image.delete", None, version)
    for project, image in catalogue[version].items():
        resources.delete(controller.clouds[project], "images", image["id"])
    count_others(controller)


@router.post("/images/{version}/promote")
def promote_image(controller: TheController, caller: Operator, version: str) -> PromotionView:
    catalogue = read_catalogue(controller)
    version = known_version(catalogue, version)
    if lacking := controller.clouds.keys() - catalogue[version].keys():
        raise Conflict(f"the project {min(lacking)} lacks image {version}; upload it again")
    count_others(controller)
    with controller.write() as db:
        promote(db, caller.actor, version)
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
