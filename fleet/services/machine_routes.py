"""The two services whose files are too large for the link."""

import tempfile
from collections.abc import Sequence
from typing import IO

from anyio import CapacityLimiter, to_thread
from fastapi import Request, Response
from fastapi.responses import PlainTextResponse

from core.errors import Refusal
from core.link.providers import IMAGES_GROUP, MAX_PREVIEW_ARCHIVE_BYTES, PREVIEWS_GROUP, ImageOrder
from core.policy.filter import Hit, scan
from fleet.controller import Controller
from fleet.errors import NotFound
from fleet.filtering.guard import record_refusal
from fleet.machines.tables import Machine
from fleet.routing import CallingMachine, TheController, machine_router
from fleet.services.budgets import spending
from fleet.services.images import make_image
from fleet.services.offers import providers
from fleet.services.previews.life import deploy
from fleet.services.previews.site import read_site
from fleet.services.tables import Service
from fleet.uploads import spooled
from fleet.work.tool_calls import admit
from fleet.work.tools import ToolUse

router = machine_router()

# Threads of their own, so that a slow provider holds none that the API needs.
_image_threads = CapacityLimiter(32)
_preview_threads = CapacityLimiter(4)


def _admit(controller: Controller, machine: Machine, session: str | None, group: str) -> ToolUse:
    use = admit(controller, machine, session, group)
    with controller.read() as db:
        if not providers(db).model_dump()[group]:
            raise NotFound(f"the operator has not set up {group}")
    return use


def _refuse_hits(use: ToolUse, act: str, hits: Sequence[Hit]) -> None:
    if hits:
        with use.controller.write() as db:
            why = record_refusal(db, use.employee, act, hits)
        raise Refusal(why)


@router.post("/services/image")
async def image(
    controller: TheController,
    machine: CallingMachine,
    order: ImageOrder,
    session: str | None = None,
) -> Response:
    def make() -> bytes:
        use = _admit(controller, machine, session, IMAGES_GROUP)
        _refuse_hits(use, "an image", scan(order.prompt, "the prompt"))
        return make_image(use, order)

    return Response(await to_thread.run_sync(make, limiter=_image_threads), media_type="image/jpeg")


@router.post("/services/preview")
async def preview(
    controller: TheController, machine: CallingMachine, request: Request, session: str | None = None
) -> Response:
    """The body is a tar archive of the site."""

    def publish(archive: IO[bytes]) -> str:
        # Asked again: the upload took time.
        use = _admit(controller, machine, session, PREVIEWS_GROUP)
        with spending(use, Service.PREVIEW), tempfile.TemporaryFile() as spool:
            site = read_site(archive, spool)
            _refuse_hits(use, "a preview", site.hits)
            live = deploy(controller, use.employee.id, site)
        return (
            f"{live.url}\nAnyone with this address can open it, until {live.expires_at:%Y-%m-%d}."
        )

    await to_thread.run_sync(_admit, controller, machine, session, PREVIEWS_GROUP)
    async with spooled(request, MAX_PREVIEW_ARCHIVE_BYTES) as archive:
        return PlainTextResponse(
            await to_thread.run_sync(publish, archive, limiter=_preview_threads)
        )
