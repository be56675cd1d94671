"""The way to a running lab's control API."""

import os
import weakref
from collections.abc import Mapping
from typing import Any, Self

import httpx

from core.errors import Refusal
from lab.layout import LabFolder

_NOT_RUNNING = "the lab is not running; start it with `fleet lab up`"


class LabClient:
    def __init__(self, folder: LabFolder) -> None:
        self.folder = folder
        try:
            # Through the descriptor, the socket's path fits however deep the folder is.
            descriptor = os.open(folder.path, os.O_PATH)
        except FileNotFoundError:
            raise Refusal(_NOT_RUNNING) from None
        weakref.finalize(self, os.close, descriptor)
        socket = f"/proc/self/fd/{descriptor}/{folder.control_socket.name}"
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

    def is_ready(self) -> bool:
        try:
            return bool(self.request("GET", "/status")["ready"])
        except Refusal:
            return False
