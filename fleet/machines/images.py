"""The image that new machines boot. Each Hetzner project has its own copy of a version."""

from fleet.cloud import labels
from fleet.cloud.errors import CloudError
from fleet.cloud.hetzner import Cloud, Resource, converging
from fleet.controller import Controller
from fleet.store.facts import read_fact

CURRENT_IMAGE = "current-image"


@converging
def images_in(cloud: Cloud) -> list[Resource]:
    """Oldest first."""
    images = cloud.each("images", type="snapshot", status="available", label_selector=labels.IMAGE)
    return sorted(images, key=lambda image: (image["created"], image["id"]))


def version_of(image: Resource) -> str:
    return str(image["labels"][labels.IMAGE])


def image_in(cloud: Cloud, version: str | None) -> Resource:
    """The newest, if no version is named."""
    images: list[Resource] = images_in(cloud)
    for image in reversed(images):
        if version in (None, version_of(image)):
            return image
    raise CloudError(
        f"the Hetzner project {cloud.project} holds no image {version or 'of ours'}; "
        "run `fleet image build`, then `fleet image upload`"
    )


def current_image(controller: Controller, cloud: Cloud) -> Resource:
    """The promoted one; until one has been promoted, the newest."""
    with controller.read() as db:
        promoted = read_fact(db, CURRENT_IMAGE)
    return image_in(cloud, promoted)
