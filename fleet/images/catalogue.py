"""The fleet's images are the project's snapshots that carry a version label."""

from sqlalchemy import select

from fleet.cloud import imaging, labels
from fleet.cloud.hetzner import Resource
from fleet.controller import Controller
from fleet.errors import NotFound
from fleet.images.tables import Promotion, PromotionState
from fleet.machines.images import current_image
from fleet.names import folded
from fleet.store.database import Transaction


def all_images(controller: Controller) -> list[Resource]:
    """Oldest first."""
    images = [
        image
        for image in imaging.all_snapshots(controller.cloud)
        if labels.IMAGE in image["labels"] and image["status"] == "available"
    ]
    return sorted(images, key=lambda image: (image["created"], image["id"]))


def version_of(image: Resource) -> str:
    return str(image["labels"][labels.IMAGE])


def find_image(controller: Controller, version: str) -> Resource:
    for image in reversed(all_images(controller)):
        if version_of(image) == folded(version):
            return image
    raise NotFound(f"there is no image {version[:60]!r}; see `fleet image list`")


def latest_promotion(db: Transaction) -> Promotion | None:
    return db.scalar(select(Promotion).order_by(Promotion.number.desc()).limit(1))


def image_for_moves(controller: Controller) -> Resource:
    with controller.read() as db:
        promotion = latest_promotion(db)
    if promotion and promotion.state is PromotionState.RUNNING:
        return find_image(controller, promotion.version)
    return current_image(controller)
