"""The sample sites. Any name that no stand-in claims gets these pages too."""

import asyncio
import contextlib
import hashlib
import html
from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import FastAPI, Path, Query, Request, WebSocket, WebSocketDisconnect
from fastapi.responses import HTMLResponse, StreamingResponse

HOSTS = (
    "example.com",
    "www.example.com",
    "example.org",
    "www.example.org",
    "docs.example.org",
    "example.net",
    "example.edu",
)

_CHUNK = bytes(range(256)) * 256
_MAX_BYTES = 1 << 40
_MAX_WAIT_S = 3600

app = FastAPI(openapi_url=None)


@app.api_route("/", methods=["GET", "HEAD"], response_class=HTMLResponse)
async def front_page(request: Request) -> str:
    name = html.escape(request.url.hostname or "")
    return f"<!doctype html><title>{name}</title>\n<h1>Hello from {name}</h1>\n"


@app.api_route("/echo", methods=["GET", "POST", "PUT"])
async def echo(request: Request) -> dict[str, object]:
    """The request as it arrived."""
    digest, size = hashlib.sha256(), 0
    async for chunk in request.stream():
        digest.update(chunk)
        size += len(chunk)
    return {
        "client": request.scope["client"][0],
        "version": request.scope["http_version"],
        "headers": dict(request.headers),
        "bytes": size,
        "sha256": digest.hexdigest(),
    }


@app.get("/bytes/{size}")
async def download(
    size: Annotated[int, Path(ge=0, le=_MAX_BYTES)],
    pause: Annotated[float, Query(ge=0, le=_MAX_WAIT_S)] = 0,
) -> StreamingResponse:
    """`size` bytes, with `pause` seconds after every 64 KiB."""

    async def chunks() -> AsyncIterator[bytes]:
        for start in range(0, size, len(_CHUNK)):
            yield _CHUNK[: size - start]
            await asyncio.sleep(pause)

    return StreamingResponse(chunks(), headers={"content-length": str(size)})


@app.get("/silence/{seconds}")
async def silence(seconds: Annotated[float, Path(ge=0, le=_MAX_WAIT_S)]) -> StreamingResponse:
    """A stream that says nothing for a while, as a thinking model does."""

    async def events() -> AsyncIterator[str]:
        yield "data: before\n\n"
        await asyncio.sleep(seconds)
        yield "data: after\n\n"

    return StreamingResponse(events(), media_type="text/event-stream")


@app.websocket("/socket")
async def echo_messages(socket: WebSocket) -> None:
    await socket.accept()
    with contextlib.suppress(WebSocketDisconnect):
        while True:
            await socket.send_text(await socket.receive_text())
