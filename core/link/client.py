"""A machine's end of the link: it dials the controller and keeps one WebSocket open."""

import asyncio
import logging
import random
import ssl
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, WebSocketException

from core.errors import Refusal
from core.link import frames
from core.link.bootstrap import Bootstrap, MachineKind
from core.link.calls import Calls, LinkDown
from core.link.frames import FRAMES, Frame
from core.link.identity import Host, own_folder, own_key
from core.link.machine import DeliverReports, Ping
from core.link.messages import MAX_FRAME_BYTES, Call, Done, Message, Note, ReplyT, Report, Section
from core.link.spool import Spool

__all__ = ["Host", "Link", "LinkDown"]

OPENING_TIMEOUT_S = 10
# A controller that has just restarted has a queue at its door.
WELCOME_TIMEOUT_S = 30
REAPPLY_DELAY_S = 2
REPORTS_IN_FLIGHT = 16
# A new machine is awaited and a gateway's silence starts its replacement, so both retry sooner.
EAGER_RETRIES = 120
MAX_SPREAD_S = 120
MAX_DELAY_S = {MachineKind.GATEWAY: 2.0, MachineKind.COMPUTER: 20.0, MachineKind.HELPER: 5.0}

SectionT = TypeVar("SectionT", bound=Section)
CallT = TypeVar("CallT", bound=Call[Any])
Handlers = dict[str, tuple[type[Message], Callable[[Any], Awaitable[Any]]]]

log = logging.getLogger(__name__)


def retry_delay_s(failures: int, cap_s: float, rng: random.Random, spread_s: float = 0) -> float:
    """Jitter comes after the cap, and on the first retry too, or a fleet returns all at once."""
    backoff_s = float(min(cap_s, 0.2 * 1.4 ** min(failures, 32)) * rng.uniform(0.5, 1.5))
    # The first retry is always quick: most lost links are one machine's, not the whole fleet's.
    return max(backoff_s, rng.uniform(0, spread_s)) if failures else backoff_s


class Link:
    def __init__(
        self, bootstrap: Bootstrap, state_dir: Path, version: str, host: Host | None = None
    ) -> None:
        self.bootstrap = bootstrap
        self.version = version
        self.connected = asyncio.Event()
        self.tls = ssl.create_default_context(cadata=bootstrap.controller_ca)
        self._host = host or Host.read()
        folder = own_folder(state_dir, bootstrap.machine_id, self._host)
        self.key = own_key(folder)
        self._spool = Spool(folder / "reports.db")
        self._section_handlers: list[tuple[type[Section], Callable[[Any], Awaitable[None]]]] = []
        self._call_handlers: Handlers = {}
        self._socket: ClientConnection | None = None
        self._calls = Calls(self._send, self._respond, "the controller")
        self._ticket = ""
        self._spread_s = 0.0
        self._wanted: asyncio.Queue[tuple[ClientConnection, frames.State]] = asyncio.Queue()
        self._remarks: asyncio.Queue[str] = asyncio.Queue(maxsize=256)
        self._taken: asyncio.Queue[int] = asyncio.Queue()
        self._filed = asyncio.Event()
        self._delivered = asyncio.Event()
        self.on_call(Ping, self._pong)
        self.on_call(DeliverReports, self._await_delivery)

    def on_section(
        self, kind: type[SectionT], handler: Callable[[SectionT], Awaitable[None]]
    ) -> None:
        """Handlers run one at a time when their section changes, so none may take long."""
        self._section_handlers.append((kind, handler))

    def on_call(self, kind: type[CallT], handler: Callable[[CallT], Awaitable[Message]]) -> None:
        self._call_handlers[kind.__name__] = (kind, handler)

    async def report(self, report: Report) -> None:
        await asyncio.to_thread(self._spool.add, report)
        self._delivered.clear()
        self._filed.set()

    def note(self, note: Note) -> None:
        if self.connected.is_set():
            remark = frames.Remark(name=frames.name_of(note), body=frames.body_of(note))
            with suppress(asyncio.QueueFull):
                self._remarks.put_nowait(frames.encode(remark))

    async def call(self, call: Call[ReplyT], timeout_s: float = 30) -> ReplyT:
        return await self._calls.ask(call, timeout_s)

    def http_headers(self) -> dict[str, str]:
        """Credentials for the controller's HTTPS routes. They hold until the next connection."""
        if not self._ticket:
            raise LinkDown("the controller cannot be reached")
        return {"Authorization": f"Bearer {self._ticket}"}

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._apply_states())
            tasks.create_task(self._keep_connected())

    async def _keep_connected(self) -> None:
        rng = random.Random()
        failures = 0
        last_complaint = ""
        while True:
            # A task of its own: before Python 3.13, a failing task group can swallow a
            # cancellation of the task that holds it.
            conversation = asyncio.create_task(self._converse())
            try:
                await asyncio.wait([conversation])
                conversation.result()
            except* (OSError, WebSocketException, ValidationError, LinkDown) as errors:
                if (complaint := repr(errors.exceptions[0])) != last_complaint:
                    log.warning("no link to the controller: %s", complaint)
                last_complaint = complaint
            finally:
                conversation.cancel()
                failures = 0 if self.connected.is_set() else failures + 1
                self.connected.clear()
                self._socket = None
                self._calls.close()
            eager = not self._ticket and failures < EAGER_RETRIES
            cap_s = 0.4 if eager else MAX_DELAY_S[self.bootstrap.kind]
            await asyncio.sleep(retry_delay_s(failures, cap_s, rng, self._spread_s))

    async def _converse(self) -> None:
        socket = await connect(
            self.bootstrap.controller_url.replace("https://", "wss://", 1) + frames.LINK_PATH,
            ssl=self.tls,
            proxy=None,
            compression=None,
            ping_interval=None,
            open_timeout=OPENING_TIMEOUT_S,
            max_size=MAX_FRAME_BYTES,
        )
        try:
            welcome = await self._introduce(socket)
            self._socket, self._ticket = socket, welcome.ticket
            self._taken = asyncio.Queue()
            self.connected.set()
            log.info("linked to the controller")
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._listen(socket, welcome.heartbeat_s * frames.MISSED_BEATS))
                tasks.create_task(self._beat(welcome.heartbeat_s))
                tasks.create_task(self._send_reports())
                tasks.create_task(self._send_remarks(socket))
        finally:
            # A polite close would wait for a peer that may be gone.
            socket.transport.abort()

    async def _introduce(self, socket: ClientConnection) -> frames.Welcome:
        async with asyncio.timeout(WELCOME_TIMEOUT_S):
            nonce = frames.Challenge.model_validate_json(await socket.recv()).nonce
            signed = self.key.sign(frames.signed_text(nonce, self.bootstrap.machine_id))
            hello = frames.Hello(
                machine_id=self.bootstrap.machine_id,
                public_key=bytes(self.key.verify_key).hex(),
                signature=signed.signature.hex(),
                enrolment_token=self.bootstrap.enrolment_token,
                ssh_host_key=self._host.ssh_host_key,
                version=self.version,
            )
            await socket.send(hello.model_dump_json())
            return frames.Welcome.model_validate_json(await socket.recv())

    async def _listen(self, socket: ClientConnection, patience_s: float) -> None:
        while True:
            async with asyncio.timeout(patience_s):
                text = await socket.recv()
            try:
                frame = FRAMES.validate_json(text)
            except ValidationError:
                log.warning("passed over a frame that this release does not know")
                continue
            match frame:
                case frames.Beat():
                    self._spread_s = min(frame.spread_s, MAX_SPREAD_S)
                case frames.State():
                    self._wanted.put_nowait((socket, frame))
                case frames.Taken():
                    self._taken.put_nowait(frame.sequence)
                case frames.Question() | frames.Answer():
                    await self._calls.receive(frame)

    async def _beat(self, heartbeat_s: float) -> None:
        while True:
            await asyncio.sleep(heartbeat_s)
            await self._send(frames.Beat())

    async def _send_reports(self) -> None:
        taken = 0
        while True:
            self._filed.clear()
            batch = await asyncio.to_thread(self._spool.after, taken, REPORTS_IN_FLIGHT)
            if not batch:
                if not self._filed.is_set():
                    self._delivered.set()
                await self._filed.wait()
                continue
            for filed in batch:
                await self._send(filed)
            while taken < batch[-1].sequence:
                taken = await self._taken.get()
            await asyncio.to_thread(self._spool.drop_through, taken)

    async def _send_remarks(self, socket: ClientConnection) -> None:
        while True:
            await socket.send(await self._remarks.get())

    async def _apply_states(self) -> None:
        """Outlives each connection, so that a dropped link never cuts a handler off."""
        applied: dict[int, frames.Body] = {}
        while True:
            socket, state = await self._wanted.get()
            while self._wanted.empty():
                if await self._apply(state, applied):
                    with suppress(ConnectionClosed):
                        await socket.send(frames.encode(frames.Applied(number=state.number)))
                    break
                with suppress(TimeoutError):
                    socket, state = await asyncio.wait_for(self._wanted.get(), REAPPLY_DELAY_S)

    async def _apply(self, state: frames.State, applied: dict[int, frames.Body]) -> bool:
        complete = True
        for index, (kind, handler) in enumerate(self._section_handlers):
            body = state.sections.get(kind.__name__)
            if body is None or body == applied.get(index):
                continue
            applied.pop(index, None)
            try:
                await handler(kind.model_validate(body))
                applied[index] = body
            except Exception:
                log.exception("could not apply %s", kind.__name__)
                complete = False
        return complete

    async def _send(self, frame: Frame) -> None:
        if self._socket is None:
            raise LinkDown("the controller cannot be reached")
        try:
            await self._socket.send(frames.encode(frame))
        except ConnectionClosed as error:
            raise LinkDown("the link to the controller went down") from error

    async def _respond(self, question: frames.Question) -> Message:
        if question.name not in self._call_handlers:
            raise Refusal(f"this machine's release does not know {question.name}; update it")
        kind, handler = self._call_handlers[question.name]
        reply: Message = await handler(kind.model_validate(question.body))
        return reply

    async def _await_delivery(self, _: DeliverReports) -> Done:
        await self._delivered.wait()
        return Done()

    async def _pong(self, _: Ping) -> Done:
        return Done()
