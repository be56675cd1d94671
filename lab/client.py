"""The way to a running lab's control API."""

import weakref
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any, Self

import httpx

from core.errors import Refusal
from core.unix_socket import short_address
from lab.layout import LabFolder

_NOT_RUNNING = "the lab is not running; start it with `fleet lab up`"


class LabClient:
    def __init__(self, folder: LabFolder) -> None:
        self.folder = folder
        held = ExitStack()
        weakref.finalize(self, held.close)
        try:
            socket = held.enter_context(short_address(folder.control_socket))
        except FileNotFoundError:
            raise Refusal(_NOT_RUNNING) from None
        transport = httpx.HTTPTransport(uds=socket, verify=False)
        self.http = httpx.Client(transport=transport, base_url="http://lab", timeout=120)

    @classmethod
    def current(cls) -> Self:
        """The lab of this FLEET_HOME."""
        return cls(LabFolder.current())

    def request(
        self, method: str, path: str, json: object = None, params: Mapping[str, str] | None = None
    ) -> Any:
        try:
            reply = self.http.request(method, path, json=json, params=params)
        except httpx.TransportError:
            raise Refusal(_NOT_RUNNING) from None
        if reply.is_error:
            raise Refusal(reply.text)
        return reply.json() if reply.content else None

    def status(self) -> Any:
        return self.request("GET", "/status")

    def is_ready(self) -> bool:
        try:
            return bool(self.status()["ready"])
        except Refusal:
            return False
