"""Runs the real controller in the lab's internet, with the commands that an operator would use."""

import asyncio
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

import httpx
import tomli_w

from core.errors import Refusal
from core.unix_socket import short_address
from images.programs import run
from lab import cgroups
from lab.layout import (
    CONTEXT_NAME,
    CONTROLLER_ADDRESS,
    CONTROLLER_HOST,
    FLEET,
    PUBLIC_RANGE,
    RESOLVER_ADDRESS,
    TIME_ADDRESS,
    LabFolder,
)
from lab.services import StandIn

_CGROUP = Path("/sys/fs/cgroup/controller")
_POLL_S = 0.05


def settings_for(stand_ins: Iterable[StandIn]) -> dict[str, Any]:
    settings: dict[str, Any] = {
        "listen": f"{CONTROLLER_ADDRESS}:443",
        "public_ranges": [str(PUBLIC_RANGE)],
        "resolvers": [str(RESOLVER_ADDRESS)],
        "time_servers": [str(TIME_ADDRESS)],
        # Short enough to watch a rollout from start to end.
        "rollouts": {"soak_s": 20, "chat_quiet_s": 20},
    }
    for stand_in in stand_ins:
        settings = _merged(settings, dict(stand_in.settings))
    return settings


def _merged(old: Any, new: Any) -> Any:
    if isinstance(old, dict):
        return old | {key: _merged(old.get(key), value) for key, value in new.items()}
    return old + new if isinstance(old, list) else new


class Controller:
    def __init__(self, folder: LabFolder) -> None:
        self._folder = folder
        self._process: asyncio.subprocess.Process | None = None
        self._restarting = asyncio.Lock()

    @property
    def is_running(self) -> bool:
        return self._process is not None and self._process.returncode is None

    async def initialise(self, stand_ins: Collection[StandIn]) -> None:
        settings = self._folder.path / "settings.toml"
        settings.write_text(tomli_w.dumps(settings_for(stand_ins)))
        secrets = {name: value for each in stand_ins for name, value in each.environment.items()}
        await asyncio.to_thread(
            run,
            *(FLEET, "init", "--dir", self._folder.controller, "--context", CONTEXT_NAME),
            *("--url", f"https://{CONTROLLER_HOST}", "--settings", settings),
            *("--release-key", self._folder.release_key),
            environment=secrets,
        )

    async def restart(self) -> None:
        """Cut the controller's power if it runs; start it, and wait until it answers."""
        async with self._restarting:
            await asyncio.to_thread(cgroups.destroy, _CGROUP)
            _CGROUP.mkdir()
            with self._folder.log("controller").open("ab") as log:
                self._process = await asyncio.create_subprocess_exec(
                    *cgroups.joining(_CGROUP),
                    *(FLEET, "serve", "--dir", self._folder.controller),
                    stdout=log,
                    stderr=log,
                )
            while not await self._answers():
                if not self.is_running:
                    log_text = self._folder.log("controller").read_text()
                    raise Refusal(f"the controller stopped: {_last_line(log_text)}")
                await asyncio.sleep(_POLL_S)

    async def _answers(self) -> bool:
        with short_address(self._folder.controller / "api.sock") as address:
            transport = httpx.AsyncHTTPTransport(uds=address, verify=False)
            async with httpx.AsyncClient(transport=transport) as client:
                try:
                    return (await client.get("http://controller/healthz")).is_success
                except httpx.TransportError:
                    return False


def _last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2]
