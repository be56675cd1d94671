"""Records the desktop during each work session and take-over, for the controller.

A recording waits on the disk until the controller has taken or refused it.
"""

import asyncio
import logging
import secrets
import time
from http import HTTPStatus
from pathlib import Path

import aiohttp

from agent_host import units
from agent_host.gate import Ending
from agent_host.host import Host
from agent_host.screen.desktop import DISPLAY, GRAB
from core.errors import Refusal
from core.link.screen import (
    MAX_RECORDING_BYTES,
    RECORDING_PATH,
    TAKE_OVER_TAIL_S,
    RecordTakeOver,
    TakeOverRecording,
)

FOLDER = Path("/var/lib/fleet-recordings")
UNIT_PREFIX = "fleet-recorder-"
RETRY_S = 60
_FRAMES_PER_S = 2
_PROPERTIES = (
    "User=desktop",
    f"StateDirectory={FOLDER.name}",
    "StateDirectoryMode=0700",
    "NoNewPrivileges=yes",
    "Nice=10",
    "TimeoutStopSec=10",
)
# In fragments of ten seconds, each flushed, so that a power cut loses no more than one.
_ENCODING = (
    *("-c:v", "libx264", "-preset", "veryfast", "-tune", "zerolatency", "-crf", "30"),
    *("-pix_fmt", "yuv420p", "-threads", "1", "-g", str(60 * _FRAMES_PER_S)),
    *("-movflags", "empty_moov", "-frag_duration", "10000000", "-flush_packets", "1"),
    # ffmpeg stops a little past this size.
    *("-fs", str(MAX_RECORDING_BYTES * 9 // 10)),
)
_REFUSED_FOR_GOOD = (HTTPStatus.BAD_REQUEST, HTTPStatus.NOT_FOUND)

log = logging.getLogger(__name__)


class Recorder:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._starting: dict[str, asyncio.Task[None]] = {}
        self._take_over: str | None = None
        self._take_over_ends = 0.0
        self._finished = asyncio.Event()

    def on_start(self, session_id: str) -> None:
        self._starting[session_id] = self._host.spawn(self._record(session_id))

    async def on_end(self, ending: Ending) -> None:
        self._host.spawn(self._finish(ending.session_id))

    async def record_take_over(self, _: RecordTakeOver) -> TakeOverRecording:
        self._take_over_ends = time.monotonic() + TAKE_OVER_TAIL_S
        if (name := self._take_over) is None:
            name = self._take_over = f"tak_{secrets.token_hex(6)}"
            self.on_start(name)
            self._host.spawn(self._finish_take_over(name))
        await asyncio.shield(self._starting[name])
        return TakeOverRecording(id=name)

    async def deliver(self) -> None:
        while True:
            await self._host.link.connected.wait()
            self._finished.clear()
            try:
                for path in sorted(FOLDER.glob("*.mp4")):
                    if path.stem not in self._starting:
                        await self._send(path)
            except (aiohttp.ClientError, OSError) as error:
                log.warning("a recording waits: %s", error)
                await asyncio.sleep(RETRY_S)
            else:
                await self._finished.wait()

    async def _record(self, name: str) -> None:
        rate = ("-framerate", str(_FRAMES_PER_S), "-probesize", "32")
        command = [*GRAB, *rate, *DISPLAY, *_ENCODING, str(FOLDER / f"{name}.mp4")]
        unit = units.unit_command(UNIT_PREFIX + name, command, _PROPERTIES, attached=False)
        if (started := await units.run(unit)).status:
            raise Refusal(f"the recorder of {name} did not start: {started.errors.strip()}")

    async def _finish_take_over(self, name: str) -> None:
        while (left_s := self._take_over_ends - time.monotonic()) > 0:
            await asyncio.sleep(left_s)
        self._take_over = None
        await self._finish(name)

    async def _finish(self, name: str) -> None:
        if starting := self._starting.get(name):
            await asyncio.wait([starting])
            await units.stop(UNIT_PREFIX + name)
            del self._starting[name]
            self._finished.set()

    async def _send(self, path: Path) -> None:
        url = f"{self._host.bootstrap.controller_url}/machine{RECORDING_PATH}"
        with path.open("rb") as recording:
            async with aiohttp.request(
                "PUT",
                url.format(session_id=path.stem),
                data=recording,
                headers=self._host.link.http_headers(),
                ssl=self._host.link.tls,
                timeout=aiohttp.ClientTimeout(total=3600, sock_connect=30),
            ) as reply:
                if reply.status in _REFUSED_FOR_GOOD:
                    log.warning("the recording of %s is dropped: %s", path.stem, await reply.text())
                else:
                    reply.raise_for_status()
        path.unlink()
