"""The image that new machines boot."""

from collections.abc import Sequence

from fleet.cloud import labels
from fleet.cloud.errors import CloudError
from fleet.cloud.hetzner import Cloud, Resource, converging
from fleet.cloud.resources import look_up
from fleet.controller import Controller
from fleet.store.database import Transaction
from fleet.store.facts import read_fact

CURRENT_IMAGE = "current-image"


@converging
def _newest(cloud: Cloud) -> Resource | None:
    images = cloud.each("images", type="snapshot", status="available", label_selector=labels.IMAGE)
    return max(images, key=lambda image: (image["created"], image["id"]), default=None)


def current_image_id(db: Transaction, oldest_first: Sequence[Resource]) -> int | None:
    """As `current_image`, for a caller that has listed the images already."""
    promoted = read_fact(db, CURRENT_IMAGE)
    return int(promoted) if promoted else next((each["id"] for each in oldest_first[::-1]), None)


def current_image(controller: Controller) -> Resource:
    """The promoted one; until one has been promoted, the newest."""
    with controller.read() as db:
        promoted = read_fact(db, CURRENT_IMAGE)
    if promoted:
        if image := look_up(controller.cloud, "images", int(promoted)):
            return image
        raise CloudError("the promoted image no longer exists; see `fleet image promote`")
    if (image := _newest(controller.cloud)) is None:
        raise CloudError(
            "the Hetzner project holds no image of ours; "
            "run `fleet image build`, then `fleet image upload`"
        )
    return image
