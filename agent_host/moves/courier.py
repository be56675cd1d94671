"""Answers the controller's calls about a move, and runs one transfer at a time."""

import asyncio
import logging
from collections.abc import Callable
from http.client import HTTPException
from pathlib import Path

from agent_host import declared
from core.durable import write_durably
from core.errors import Refusal
from core.link.bootstrap import MachineKind
from core.link.client import Link, LinkDown
from core.link.moves import HOLD_S, ReceiveFolder, SendFolder, Transfer

# Each follows a call, so an outage of the link costs only one.
MAX_ATTEMPTS = 10

log = logging.getLogger(__name__)


class Courier:
    def __init__(
        self, link: Link, home: Path, state_dir: Path, is_active: Callable[[], bool]
    ) -> None:
        self._link = link
        self._home = home
        self._declared = state_dir / declared.FOLDER
        self._receipt = state_dir / "received-move"
        self._is_active = is_active
        self._transfer: asyncio.Task[Transfer] | None = None
        self._attempts = 1

    def listen(self) -> None:
        if self._link.bootstrap.kind is MachineKind.HELPER:
            self._link.on_call(SendFolder, self._send)
        else:
            self._link.on_call(ReceiveFolder, self._receive)

    async def _send(self, order: SendFolder) -> Transfer:
        # Imported late: an idle daemon should not carry the compressor.
        from agent_host.moves.transfer import send

        return await self._follow(lambda: send(self._link, order, self._home, self._declared))

    async def _receive(self, order: ReceiveFolder) -> Transfer:
        from agent_host.moves.transfer import receive

        if self._receipt.exists() and self._receipt.read_text() == order.move_id:
            return Transfer(finished=True)
        if self._is_active():
            raise Refusal("this computer is in use, so its work folder is not replaced")

        def receive_once() -> Transfer:
            receive(self._link, order, self._home, self._declared)
            write_durably(self._receipt, order.move_id)
            return Transfer(finished=True)

        return await self._follow(receive_once)

    async def _follow(self, work: Callable[[], Transfer]) -> Transfer:
        """A machine takes part in one move in its life, so one task is all that it needs."""
        transfer = self._transfer or asyncio.create_task(asyncio.to_thread(work))
        self._transfer = transfer
        await asyncio.wait([transfer], timeout=HOLD_S)
        if not transfer.done():
            return Transfer(finished=False)
        try:
            return transfer.result()
        except (OSError, HTTPException, LinkDown) as error:
            if self._attempts >= MAX_ATTEMPTS:
                raise Refusal(f"the work folder's transfer keeps failing: {error}") from error
            log.warning("the transfer broke off, and starts again when asked: %r", error)
            if self._transfer is transfer:
                self._transfer = None
                self._attempts += 1
            return Transfer(finished=False)
