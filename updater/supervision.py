"""A release's side of the launcher: taking over, showing life, and letting go.

A program that was started by hand has no launcher; every call then does the obvious thing alone.
"""

import asyncio
import itertools
import json
import os
import signal
import socket
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from core.errors import Refusal
from updater.channel import HANDOVER_VARIABLE, Word, encode, receive

UNRELEASED_VERSION = "0.0.0"
BEAT_INTERVAL_S = 1.0


@dataclass
class Supervisor:
    version: str = UNRELEASED_VERSION
    #: The folder that holds this product's releases; None without a launcher.
    root: Path | None = None
    #: Stop taking new work and let go of the link, then return. Unset, retiring is a SIGTERM.
    on_retire: Callable[[], Awaitable[None]] | None = None
    #: After retiring: apply what the successor has stored to the work that is still open.
    on_reload: Callable[[], Awaitable[None]] | None = None
    retired: bool = False
    _channel: socket.socket | None = None
    _listeners: dict[str, int] = field(default_factory=dict)
    _ids: "itertools.count[int]" = field(default_factory=itertools.count)
    _questions: dict[int, asyncio.Future[dict[str, Any]]] = field(default_factory=dict)

    @classmethod
    def from_environment(cls) -> "Supervisor":
        if HANDOVER_VARIABLE not in os.environ:
            return cls()
        handover = json.loads(os.environ.pop(HANDOVER_VARIABLE))
        for descriptor in (handover["channel"], *handover["listeners"].values()):
            os.set_inheritable(descriptor, False)
        return cls(
            version=handover["version"],
            root=Path(handover["root"]),
            _channel=socket.socket(fileno=handover["channel"]),
            _listeners=handover["listeners"],
        )

    @property
    def is_successor(self) -> bool:
        """Started beside another version, which serves until the switch."""
        return self.root is not None and (self.root / "current").resolve().name != self.version

    def listener(self, name: str, make: Callable[[], socket.socket]) -> socket.socket:
        """The socket that the launcher keeps under this name, so that it is never closed."""
        if name in self._listeners:
            inherited = socket.socket(fileno=self._listeners.pop(name))
            inherited.setblocking(os.get_blocking(inherited.fileno()))
            return inherited
        made = make()
        if self._channel:
            socket.send_fds(self._channel, [encode(Word.KEEP_LISTENER, name=name)], [made.fileno()])
        return made

    def take_over(self) -> None:
        """Block until the predecessor has let go. Call it after all imports."""
        if self._channel:
            self._channel.send(encode(Word.TAKE_OVER, id=next(self._ids)))
            receive(self._channel)

    async def run(self) -> None:
        """Tell the launcher that this release serves, and keep telling it."""
        async with asyncio.TaskGroup() as orders:
            loop = asyncio.get_running_loop()
            if self._channel:
                loop.add_reader(self._channel, self._receive, self._channel, orders)
            try:
                while True:
                    self._tell(Word.BEAT)
                    await asyncio.sleep(BEAT_INTERVAL_S)
            finally:
                if self._channel:
                    loop.remove_reader(self._channel)

    async def reload_predecessors(self) -> None:
        """Return once every retired process has reloaded, or has been killed for failing to."""
        if self._channel and not self.retired:
            await self.ask(Word.RELOAD_PREDECESSORS)

    def _tell(self, word: Word, **fields: object) -> None:
        if self._channel:
            self._channel.send(encode(word, **fields))

    async def ask(self, word: Word, **fields: object) -> dict[str, Any]:
        """The launcher's state once it has done this. Needs a launcher, and `run` running."""
        number = next(self._ids)
        self._questions[number] = answer = asyncio.get_running_loop().create_future()
        self._tell(word, id=number, **fields)
        packet = await answer
        if packet["refusal"]:
            raise Refusal(packet["refusal"])
        state: dict[str, Any] = packet["state"]
        return state

    def _receive(self, channel: socket.socket, orders: asyncio.TaskGroup) -> None:
        try:
            packet, _ = receive(channel)
        except EOFError:
            # A new launcher starts a new process, which must not find this one in its way.
            asyncio.get_running_loop().remove_reader(channel)
            signal.raise_signal(signal.SIGTERM)
            return
        if packet["word"] != Word.ANSWER:
            orders.create_task(self._obey(packet))
        elif not (answer := self._questions.pop(packet["id"])).cancelled():
            answer.set_result(packet)

    async def _obey(self, order: dict[str, Any]) -> None:
        if order["word"] == Word.RETIRE:
            self.retired = True
            if self.on_retire is None:
                signal.raise_signal(signal.SIGTERM)
                return
            await self.on_retire()
        elif order["word"] == Word.RELOAD and self.on_reload:
            await self.on_reload()
        self._tell(Word.ANSWER, id=order["id"])
