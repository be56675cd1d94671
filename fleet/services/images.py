"""Pictures from fal.ai. Neither the prompt nor the picture is kept, here or there."""

import json
from base64 import b64decode

from pydantic import BaseModel, Field

from core.errors import Refusal
from core.link.providers import ImageOrder
from fleet.services.budgets import spending
from fleet.services.marking import mark_jpeg
from fleet.services.providers import ProviderError, ask
from fleet.services.settings import FAL_KEY, settings_of
from fleet.services.tables import Service
from fleet.work.tools import ToolUse

SIZES = {"square": "square_hd", "landscape": "landscape_4_3", "portrait": "portrait_4_3"}
KEEP_NOTHING = {
    "X-Fal-Store-IO": "0",
    "X-Fal-Object-Lifecycle-Preference": json.dumps({"expiration_duration_seconds": 60}),
}


class _Picture(BaseModel):
    url: str = Field(pattern=r"^data:image/jpeg;base64,")


class _Output(BaseModel):
    images: list[_Picture] = Field(min_length=1)
    has_nsfw_concepts: list[bool] = []


def make_image(use: ToolUse, order: ImageOrder) -> bytes:
    settings = settings_of(use.controller)
    headers = {"Authorization": f"Key {use.controller.vault.require(FAL_KEY)}", **KEEP_NOTHING}
    # In sync mode the picture comes in the reply, rather than at a public address.
    wanted = {"prompt": order.prompt, "image_size": SIZES[order.shape], "sync_mode": True}
    wanted |= {"num_images": 1, "output_format": "jpeg"}
    with spending(use, Service.IMAGE, settings.image_usd, model=settings.image_model):
        url = f"{settings.fal_url}/{settings.image_model}"
        output = ask("fal.ai", _Output, "POST", url, headers=headers, json=wanted)
    if any(output.has_nsfw_concepts):
        raise Refusal("the provider's safety check withheld the picture; try another prompt")
    try:
        return mark_jpeg(b64decode(output.images[0].url.partition(",")[2]))
    except (ValueError, OSError):
        raise ProviderError("fal.ai's picture cannot be read") from None
