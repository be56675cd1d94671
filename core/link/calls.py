"""Questions and answers over one connection. Both ends of the link use this."""

import asyncio
import itertools
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress

from pydantic import ValidationError

from core.errors import Refusal, describe_invalid
from core.link.frames import Answer, Frame, Question, body_of, name_of
from core.link.messages import MAX_FRAME_BYTES, Call, Message, ReplyT, reply_type

MAX_OPEN_QUESTIONS = 64

log = logging.getLogger(__name__)


class LinkDown(Refusal):
    """The other end did not answer. It may or may not have acted."""


class Calls:
    def __init__(
        self,
        send: Callable[[Frame], Awaitable[None]],
        respond: Callable[[Question], Awaitable[Message]],
        peer: str,
    ) -> None:
        self._send = send
        self._respond = respond
        self._peer = peer
        self._ids = itertools.count(1)
        self._waiting: dict[int, asyncio.Future[Answer | None]] = {}
        self._answering: set[asyncio.Task[None]] = set()

    async def ask(self, call: Call[ReplyT], timeout_s: float) -> ReplyT:
        question = Question(id=next(self._ids), name=name_of(call), body=body_of(call))
        waiting = self._waiting[question.id] = asyncio.get_running_loop().create_future()
        try:
            async with asyncio.timeout(timeout_s):
                await self._send(question)
                answer = await waiting
        except TimeoutError:
            raise LinkDown(f"{self._peer} did not answer within {timeout_s:g} s") from None
        finally:
            del self._waiting[question.id]
        if answer is None:
            raise LinkDown(f"the link to {self._peer} went down")
        if answer.refusal is not None:
            raise Refusal(answer.refusal)
        return reply_type(call).model_validate(answer.body)

    async def receive(self, frame: Question | Answer) -> None:
        if isinstance(frame, Answer):
            if (waiting := self._waiting.get(frame.id)) and not waiting.done():
                waiting.set_result(frame)
        elif len(self._answering) >= MAX_OPEN_QUESTIONS:
            refusal = f"more than {MAX_OPEN_QUESTIONS} calls at once; try again shortly"
            await self._send(Answer(id=frame.id, refusal=refusal))
        else:
            task = asyncio.create_task(self._answer(frame))
            self._answering.add(task)
            task.add_done_callback(self._answering.discard)

    def close(self) -> None:
        """Fail our open questions. The peer's run on, so that no act is cut off halfway."""
        for waiting in self._waiting.values():
            if not waiting.done():
                waiting.set_result(None)

    async def _answer(self, question: Question) -> None:
        answer = Answer(id=question.id)
        try:
            answer.body = body_of(await self._respond(question))
        except Refusal as refusal:
            answer.refusal = str(refusal)
        except ValidationError as error:
            answer.refusal = f"{question.name} is malformed: {describe_invalid(error)}"
        except Exception:
            log.exception("%s from %s failed", question.name, self._peer)
            answer.refusal = f"{question.name} failed; the log at the other end says why"
        if len(answer.model_dump_json().encode()) > MAX_FRAME_BYTES:
            answer = Answer(id=question.id, refusal=f"the answer to {question.name} is too large")
        with suppress(LinkDown):
            await self._send(answer)
