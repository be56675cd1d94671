"""Every machine's link. The links live on the event loop; the plain methods are for threads."""

import asyncio
import logging
import secrets
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from pydantic import ValidationError
from starlette.websockets import WebSocket, WebSocketDisconnect

from core.link import frames
from core.link.bootstrap import MachineKind
from core.link.calls import LinkDown
from core.link.messages import Call, ReplyT
from fleet.errors import Unauthenticated
from fleet.machines.admission import Admitted, Arrival, admit_all
from fleet.machines.batches import Batches
from fleet.machines.connection import Connection, Workers
from fleet.machines.dispatch import Dispatch
from fleet.machines.stragglers import Stragglers
from fleet.machines.tables import Machine

if TYPE_CHECKING:
    from fleet.controller import Controller

HELLO_TIMEOUT_S = 10
# After a restart, a longer queue would be served only once its machines had given up waiting.
MAX_ADMITTING = 2500
# After a restart, machines are asked to return at this rate. Left to themselves, their retries'
# handshakes would take all of the controller's time and none would get in.
RETURNS_PER_S = 150
HEARTBEAT_S = {MachineKind.GATEWAY: 1.5, MachineKind.COMPUTER: 10.0, MachineKind.HELPER: 10.0}
# A busy moment must not cost a gateway its link: healing looks at the silence itself.
MIN_PATIENCE_S = 30.0
POLICY_VIOLATION = 1008

log = logging.getLogger(__name__)


def link_topic(machine_id: str) -> str:
    return f"link:{machine_id}"


class Hub:
    _loop: asyncio.AbstractEventLoop

    def __init__(self, controller: "Controller") -> None:
        self._controller = controller
        self._dispatch = Dispatch(controller)
        self._workers = Workers(
            states=Batches("states", self._dispatch.desired_states),
            quick=ThreadPoolExecutor(4, "link"),
            slow=ThreadPoolExecutor(128, "call"),
        )
        self._door = Batches[Arrival, Admitted]("door", partial(admit_all, controller))
        self._connections: dict[str, Connection] = {}
        self._lost_at: dict[str, float] = {}
        self._gateways = 0
        self._started_at = time.monotonic()
        self.stragglers = Stragglers()

    def is_connected(self, machine_id: str) -> bool:
        return machine_id in self._connections

    def is_awaited(self, machine_id: str, settling_s: float) -> bool:
        """Whether it may yet be on its way back, after this controller's start or an outage."""
        if machine_id in self._connections or machine_id in self._lost_at:
            return self.stragglers.had_s(machine_id) < settling_s
        return min(self.silence_s(machine_id), self.stragglers.had_s(machine_id)) < settling_s

    def silence_s(self, machine_id: str) -> float:
        """Since the machine was last heard, or since this controller started."""
        if connection := self._connections.get(machine_id):
            return time.monotonic() - connection.heard_at
        return time.monotonic() - self._lost_at.get(machine_id, self._started_at)

    def refresh(self, machine_id: str) -> None:
        if connection := self._connections.get(machine_id):
            self._loop.call_soon_threadsafe(connection.refresh)

    def disconnect(self, machine_id: str) -> None:
        if connection := self._connections.get(machine_id):
            self._loop.call_soon_threadsafe(connection.end)

    def call(self, machine_id: str, call: Call[ReplyT], timeout_s: float = 30) -> ReplyT:
        asking = self._connection(machine_id).calls.ask(call, timeout_s)
        return asyncio.run_coroutine_threadsafe(asking, self._loop).result()

    async def call_async(
        self, machine_id: str, call: Call[ReplyT], timeout_s: float = 30
    ) -> ReplyT:
        return await self._connection(machine_id).calls.ask(call, timeout_s)

    def converge(self, machine_id: str, timeout_s: float) -> bool:
        """Wait until the machine is connected and has applied its state as it is now."""
        deadline = time.monotonic() + timeout_s

        def attempt() -> bool:
            with suppress(LinkDown, TimeoutError, Unauthenticated):
                connection = self._connection(machine_id)
                waiting = asyncio.wait_for(connection.converge(), deadline - time.monotonic())
                return asyncio.run_coroutine_threadsafe(waiting, self._loop).result()
            return False

        return self._controller.topics.wait(link_topic(machine_id), attempt, timeout_s)

    async def serve(self, socket: WebSocket) -> None:
        self._loop = asyncio.get_running_loop()
        await socket.accept()
        try:
            await self._hold(socket, await self._greet(socket))
        except* Unauthenticated as refusals:
            with suppress(RuntimeError, WebSocketDisconnect):
                await socket.close(POLICY_VIOLATION, str(refusals.exceptions[0]))
        except* (LinkDown, WebSocketDisconnect, TimeoutError):
            pass

    async def _greet(self, socket: WebSocket) -> Machine:
        nonce = secrets.token_hex(16)
        await socket.send_text(frames.Challenge(nonce=nonce).model_dump_json())
        message = await asyncio.wait_for(socket.receive(), HELLO_TIMEOUT_S)
        try:
            hello = frames.Hello.model_validate_json(message.get("text") or "")
        except ValidationError:
            raise Unauthenticated("the hello is malformed") from None
        if self._door.backlog >= MAX_ADMITTING:
            raise LinkDown("too many machines are calling in at once")
        machine, ticket = await self._door.ask(Arrival(hello, nonce))
        welcome = frames.Welcome(ticket=ticket, heartbeat_s=HEARTBEAT_S[machine.kind])
        await socket.send_text(welcome.model_dump_json())
        return machine

    async def _hold(self, socket: WebSocket, machine: Machine) -> None:
        is_gateway = machine.kind is MachineKind.GATEWAY

        def spread_s() -> float:
            # Gateways return first, because their silence starts their replacement.
            return (self._gateways if is_gateway else len(self._connections)) / RETURNS_PER_S

        connection = Connection(socket, machine, self._dispatch, self._workers, spread_s)
        if earlier := self._connections.get(machine.id):
            earlier.end()
        self._connections[machine.id] = connection
        self._lost_at.pop(machine.id, None)
        self._controller.topics.announce(link_topic(machine.id))
        self._gateways += is_gateway
        try:
            await connection.run(
                max(MIN_PATIENCE_S, HEARTBEAT_S[machine.kind] * frames.MISSED_BEATS)
            )
        finally:
            self._gateways -= is_gateway
            if self._connections.get(machine.id) is connection:
                self._lost_at[machine.id] = connection.heard_at
                del self._connections[machine.id]

    def _connection(self, machine_id: str) -> Connection:
        if (connection := self._connections.get(machine_id)) is None:
            raise LinkDown("the machine is not connected to the controller; see `fleet status`")
        return connection
