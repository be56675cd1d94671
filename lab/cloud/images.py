"""Operations on images. A server's `create_image` makes them."""

from lab.cloud import views
from lab.cloud.cloud import Cloud
from lab.cloud.errors import ApiError
from lab.cloud.operations import Call, Operations, Protection, Update, protect, update
from lab.cloud.views import Json

operation = Operations()


class ImageUpdate(Update):
    name: None = None
    description: str | None = None


@operation("GET", "/images")
def list_images(cloud: Cloud, call: Call) -> Json:
    found = [
        image
        for image in call.select(cloud.all_images())
        if all(call.wants(key, getattr(image, key)) for key in ("type", "status", "architecture"))
    ]
    return call.page("images", found, views.image)


@operation("GET", "/images/{id}")
def get_image(cloud: Cloud, call: Call) -> Json:
    return {"image": views.image(cloud.image(call.id))}


@operation("PUT", "/images/{id}")
def update_image(cloud: Cloud, call: Call) -> Json:
    return {"image": views.image(update(cloud.images, call, call.read(ImageUpdate)))}


@operation("DELETE", "/images/{id}")
async def delete_image(cloud: Cloud, call: Call) -> None:
    image = cloud.images[call.id]
    image.require_unprotected()
    image.require_idle()
    if image.status == "creating":
        raise ApiError("locked", "the image is still being created")
    del cloud.images[image.id]
    await cloud.backend.delete_image(image.id)


@operation("POST", "/images/{id}/actions/change_protection")
def protect_image(cloud: Cloud, call: Call) -> Json:
    return protect(cloud, cloud.images[call.id], call.read(Protection))
