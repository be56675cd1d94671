"""The controller's end of one machine's link."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic import ValidationError
from starlette.websockets import WebSocket, WebSocketDisconnect

from core.link import frames
from core.link.calls import Calls, LinkDown
from core.link.messages import Message
from fleet.machines.allowance import Allowance
from fleet.machines.batches import Batches
from fleet.machines.dispatch import Dispatch, State
from fleet.machines.tables import Machine

# Past either limit the controller reads more slowly, which holds the machine back.
MAX_FRAMES_PER_S = 500
MAX_QUEUED_FRAMES = 32
# Reports are handled in the writers' turn, so one machine gets only a share of the time.
MAX_SHARE = 0.2
BURST_S = 2.0

T = TypeVar("T")


@dataclass(frozen=True)
class Workers:
    """Calls may wait for outside services, so they cannot take the threads that reports need."""

    states: Batches[str, State]
    quick: Executor
    slow: Executor


async def _in_thread(executor: Executor, work: Callable[..., T], *arguments: Any) -> T:
    return await asyncio.get_running_loop().run_in_executor(executor, work, *arguments)


class Connection:
    def __init__(
        self,
        socket: WebSocket,
        machine: Machine,
        dispatch: Dispatch,
        workers: Workers,
        spread_s: Callable[[], float],
    ) -> None:
        self.heard_at = time.monotonic()
        self.calls = Calls(self._send, self._respond, machine.name)
        self._socket = socket
        self._machine_id = machine.id
        self._name = machine.name
        self._dispatch = dispatch
        self._workers = workers
        self._spread_s = spread_s
        self._sections: State | None = None
        self._sent = self._applied = 0
        self._pushing = asyncio.Lock()
        self._progress = asyncio.Condition()
        self._stale = asyncio.Event()
        self._ended = asyncio.Event()
        self._inbox: asyncio.Queue[frames.Filed | frames.Remark] = asyncio.Queue(MAX_QUEUED_FRAMES)

    async def run(self, patience_s: float) -> None:
        self._stale.set()
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._listen(patience_s))
                tasks.create_task(self._push_when_stale())
                tasks.create_task(self._work_through_inbox())
                await self._ended.wait()
                raise LinkDown("closed by the controller")
        finally:
            self._ended.set()
            self.calls.close()
            async with self._progress:
                self._progress.notify_all()

    def refresh(self) -> None:
        self._stale.set()

    def end(self) -> None:
        self._ended.set()

    async def converge(self) -> bool:
        """Send the state as it is now; true once the machine has applied it."""
        number = await self._push()
        async with self._progress:
            await self._progress.wait_for(lambda: self._applied >= number or self._ended.is_set())
        return self._applied >= number

    async def _push(self) -> int:
        async with self._pushing:
            self._stale.clear()
            sections = await self._workers.states.ask(self._machine_id)
            if sections != self._sections:
                self._sent += 1
                await self._send(frames.State(number=self._sent, sections=sections))
                self._sections = sections
            return self._sent

    async def _push_when_stale(self) -> None:
        while True:
            await self._stale.wait()
            await self._push()

    async def _listen(self, patience_s: float) -> None:
        allowance = Allowance(MAX_FRAMES_PER_S, burst=MAX_FRAMES_PER_S)
        while True:
            async with asyncio.timeout(patience_s):
                message = await self._socket.receive()
            if message.get("text") is None:
                raise LinkDown("closed by the machine")
            self.heard_at = time.monotonic()
            if wait_s := allowance.spend(1, self.heard_at):
                await asyncio.sleep(wait_s)
            try:
                frame = frames.FRAMES.validate_json(message["text"])
            except ValidationError:
                continue  # a newer release may know more frames
            match frame:
                case frames.Beat():
                    await self._send(frames.Beat(spread_s=self._spread_s()))
                case frames.Applied():
                    async with self._progress:
                        self._applied = min(frame.number, self._sent)
                        self._progress.notify_all()
                case frames.Filed() | frames.Remark():
                    await self._inbox.put(frame)
                case frames.Question() | frames.Answer():
                    await self.calls.receive(frame)

    async def _work_through_inbox(self) -> None:
        allowance = Allowance(MAX_SHARE, BURST_S)
        while True:
            frame = await self._inbox.get()
            busy_s = await _in_thread(self._workers.quick, self._take, frame)
            if isinstance(frame, frames.Filed):
                await self._send(frames.Taken(sequence=frame.sequence))
            await asyncio.sleep(allowance.spend(busy_s, time.monotonic()))

    def _take(self, frame: frames.Filed | frames.Remark) -> float:
        """Returns the processor time that it took."""
        started = time.thread_time()
        if isinstance(frame, frames.Filed):
            self._dispatch.take_report(self._machine_id, frame)
        else:
            self._dispatch.hear(self._machine_id, frame)
        return time.thread_time() - started

    async def _respond(self, question: frames.Question) -> Message:
        return await _in_thread(
            self._workers.slow, self._dispatch.answer, self._machine_id, question
        )

    async def _send(self, frame: frames.Frame) -> None:
        text = frames.encode(frame)
        try:
            await self._socket.send_text(text)
        except (WebSocketDisconnect, RuntimeError) as error:
            raise LinkDown(f"the link to {self._name} went down") from error
