"""The viewer's page and scripts. They hold nothing secret, so anyone may fetch them."""

from pathlib import Path

from fastapi.responses import FileResponse

from fleet.controller import Controller
from fleet.errors import NotFound, Unavailable
from fleet.routing import TheController, open_router
from fleet.settings import SettingsTable

PAGE = Path(__file__).parent / "page"
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data: blob:; "
    "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
}

router = open_router()


class ScreenSettings(SettingsTable):
    TABLE = "screen"
    # Served from this host, never from a computer, which must not supply code for our origin.
    novnc: Path = Path("/usr/share/novnc")


def require_novnc(controller: Controller) -> None:
    if not (controller.settings.table(ScreenSettings).novnc / "core/rfb.js").exists():
        raise Unavailable(
            "the viewer needs noVNC: run `apt install novnc` on the controller's host"
        )


@router.get("/screen/{name:path}")
def page(controller: TheController, name: str) -> FileResponse:
    if name.startswith("novnc/"):
        folder = controller.settings.table(ScreenSettings).novnc
        offered = {f"novnc/{it.relative_to(folder)}": it for it in folder.rglob("*.js")}
    else:
        offered = {"": PAGE / "index.html"} | {it.name: it for it in PAGE.iterdir()}
    if name not in offered:
        raise NotFound("the viewer has no such file")
    return FileResponse(offered[name], headers=HEADERS)
