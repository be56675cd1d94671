"""A stand-in for fal.ai's FLUX schnell. It paints one colour, chosen by the prompt."""

import hashlib
import secrets
from base64 import b64encode
from dataclasses import dataclass, field
from io import BytesIO
from typing import Annotated, Any, Literal

from fastapi import FastAPI, Header, HTTPException
from PIL import Image
from pydantic import BaseModel

from lab.services import LabContext, StandIn

SIZES = {"square_hd": (1024, 1024), "landscape_4_3": (1024, 768), "portrait_4_3": (768, 1024)}


class Input(BaseModel):
    prompt: str
    image_size: Literal["square_hd", "landscape_4_3", "portrait_4_3"] = "landscape_4_3"
    num_images: int = 1
    output_format: Literal["jpeg", "png"] = "jpeg"
    sync_mode: bool = False


@dataclass
class Fal:
    key: str = field(default_factory=lambda: f"{secrets.token_hex(8)}:{secrets.token_hex(16)}")
    # What fal.ai keeps unless it is told not to: the payload, and the picture at a public address.
    stored_prompts: list[str] = field(default_factory=list)
    public_urls: list[str] = field(default_factory=list)
    pictures_made: int = 0


def create_app(fal: Fal) -> FastAPI:
    app = FastAPI(openapi_url=None)

    @app.post("/fal-ai/flux/schnell")
    def paint(
        wanted: Input,
        authorization: Annotated[str, Header()] = "",
        x_fal_store_io: Annotated[str, Header()] = "1",
    ) -> dict[str, Any]:
        if authorization != f"Key {fal.key}":
            raise HTTPException(401, "Invalid key")
        width, height = SIZES[wanted.image_size]
        colour = tuple(hashlib.sha256(wanted.prompt.encode()).digest()[:3])
        file, content_type = BytesIO(), f"image/{wanted.output_format}"
        Image.new("RGB", (width, height), colour).save(file, wanted.output_format)
        url = f"data:{content_type};base64,{b64encode(file.getvalue()).decode()}"
        if not wanted.sync_mode:
            fal.public_urls.append(url := f"https://fal.media/files/{secrets.token_hex(8)}")
        if x_fal_store_io != "0":
            fal.stored_prompts.append(wanted.prompt)
        fal.pictures_made += wanted.num_images
        picture = {"url": url, "width": width, "height": height, "content_type": content_type}
        return {
            "images": [picture] * wanted.num_images,
            "has_nsfw_concepts": [False] * wanted.num_images,
            "prompt": wanted.prompt,
            "seed": 1,
            "timings": {},
        }

    return app


def stand_in(lab: LabContext) -> StandIn:
    fal = Fal()
    return StandIn(["fal.run"], create_app(fal), environment={"FAL_KEY": fal.key})
