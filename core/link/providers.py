"""Pictures and previews: files that pass between a computer and the controller's providers."""

from typing import Literal

from pydantic import BaseModel, Field

from core.link.messages import Section

IMAGE_PATH = "/machine/services/image"
PREVIEW_PATH = "/machine/services/preview"
IMAGES_GROUP = "images"
PREVIEWS_GROUP = "previews"
MAX_PREVIEW_BYTES = 200 * 1024 * 1024
# With the headers and padding of as many files as a preview may have.
MAX_PREVIEW_ARCHIVE_BYTES = MAX_PREVIEW_BYTES + 60 * 1024 * 1024

Shape = Literal["square", "landscape", "portrait"]


class Providers(Section):
    """Which of them the operator has set up."""

    images: bool = False
    previews: bool = False


class ImageOrder(BaseModel):
    prompt: str = Field(max_length=4000, pattern=r"\S")
    shape: Shape = "square"
