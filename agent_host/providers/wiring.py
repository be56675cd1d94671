"""`image` and `preview`. Files are read and written as the employee, never as root."""

import asyncio
import secrets
import tempfile
from asyncio.subprocess import DEVNULL, PIPE, Process
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated, Any

import aiohttp
from pydantic import BaseModel, Field

from agent_host.account import HOME, spawn_as_employee
from agent_host.callers import Caller
from agent_host.host import Folded, Host, Part, Tool
from core.errors import Refusal
from core.link import providers
from core.link.providers import ImageOrder, Providers, Shape

FILES_TIMEOUT_S = 120
CONTROLLER_TIMEOUT_S = 280
# As Cloudflare's own tool does, this leaves out what no site needs.
LEFT_OUT = ("--exclude-vcs", "--exclude=node_modules", "--exclude=.DS_Store")
PACK = ("tar", "--create", "--hard-dereference", *LEFT_OUT)
SAVE = ("sh", "-c", 'mkdir -p -- "${1%/*}/" && cat > "$1"', "sh")


class Picture(ImageOrder):
    shape: Annotated[Shape, Folded] = Field("square", description="square, landscape or portrait.")
    output: Path | None = Field(None, description="A .jpg file; by default one in ~/Pictures.")


class Folder(BaseModel):
    directory: Path = Field(description="Holds the built site, with its index.html.")


@asynccontextmanager
async def _as_employee(*command: str, stdin: int, stdout: int) -> AsyncIterator[Process]:
    if any("\0" in word for word in command):
        raise Refusal("a path cannot hold a NUL")
    process = await spawn_as_employee(*command, stdin=stdin, stdout=stdout)
    try:
        async with asyncio.timeout(FILES_TIMEOUT_S):
            yield process
    except TimeoutError:
        raise Refusal("reading or writing the files took too long") from None
    finally:
        if process.returncode is None:
            process.kill()


def _require_success(process: Process, errors: bytes) -> None:
    if process.returncode:
        raise Refusal(
            errors.decode(errors="replace").partition("\n")[0].removeprefix("tar: ")[:300]
        )


class Courier:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._packing = asyncio.Lock()

    async def offer(self, set_up: Providers) -> None:
        image = Tool(
            "image",
            "Make a picture from a description. It is saved as a JPEG, marked as made by AI.",
            Picture,
            self.image,
            providers.IMAGES_GROUP,
        )
        preview = Tool(
            "preview",
            "Publish a static site at an unlisted address. It is deleted after 30 days.",
            Folder,
            self.preview,
            providers.PREVIEWS_GROUP,
        )
        for tool, offered in ((image, set_up.images), (preview, set_up.previews)):
            self._host.tools.pop(tool.name, None)
            if offered:
                self._host.add_tool(tool)

    async def image(self, wanted: Picture, caller: Caller) -> str:
        path = HOME / (wanted.output or f"Pictures/image-{secrets.token_hex(4)}.jpg")
        if path.suffix.lower() not in (".jpg", ".jpeg"):
            raise Refusal("the picture is a JPEG, so its name must end in .jpg")
        order = wanted.model_dump(exclude={"output"})
        jpeg = await self._post(providers.IMAGE_PATH, _session_of(caller), json=order)
        async with _as_employee(*SAVE, str(path), stdin=PIPE, stdout=DEVNULL) as saving:
            _require_success(saving, (await saving.communicate(jpeg))[1])
        return str(path)

    async def preview(self, wanted: Folder, caller: Caller) -> str:
        session, limit = _session_of(caller), providers.MAX_PREVIEW_ARCHIVE_BYTES
        command = ("prlimit", f"--fsize={limit}", *PACK, "-C", str(HOME / wanted.directory), ".")
        async with self._packing:
            with tempfile.TemporaryFile(dir=self._host.state_dir) as archive:
                async with _as_employee(
                    *command, stdin=DEVNULL, stdout=archive.fileno()
                ) as packing:
                    errors = (await packing.communicate())[1]
                if archive.seek(0, 2) >= limit:
                    raise Refusal(
                        f"a preview holds at most {providers.MAX_PREVIEW_BYTES >> 20} MiB"
                    )
                _require_success(packing, errors)
                archive.seek(0)
                return (await self._post(providers.PREVIEW_PATH, session, data=archive)).decode()

    async def _post(self, path: str, session: str, **body: Any) -> bytes:
        try:
            async with aiohttp.request(
                "POST",
                self._host.bootstrap.controller_url + path,
                params={"session": session},
                headers=self._host.link.http_headers(),
                ssl=self._host.link.tls,
                timeout=aiohttp.ClientTimeout(total=CONTROLLER_TIMEOUT_S),
                **body,
            ) as reply:
                if not reply.ok:
                    raise Refusal((await reply.json())["error"])
                return await reply.read()
        except (aiohttp.ClientError, TimeoutError):
            raise Refusal("the controller did not answer; try again shortly") from None


def _session_of(caller: Caller) -> str:
    if caller.session_id is None:
        raise Refusal("this tool is served only to a running work session")
    return caller.session_id


async def start(host: Host) -> None:
    host.link.on_section(Providers, Courier(host).offer)


part = Part(start)
