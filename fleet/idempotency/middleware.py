"""Answers a repeated write with the first one's reply."""

import asyncio
import re
from weakref import WeakValueDictionary

from anyio import to_thread
from fastapi.security.utils import get_authorization_scheme_param
from starlette.datastructures import Headers
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from core.errors import Refusal
from fleet.access.caller import PERSON_HEADER, identify
from fleet.controller import Controller
from fleet.idempotency.attempts import Attempt, Reply, current_attempt
from fleet.idempotency.tables import UsedKey
from fleet.routing import REQUESTS_PER_TOKEN

KEY_HEADER = "Idempotency-Key"
OUTCOME_HEADER = "Idempotency-Outcome"
WRITING_METHODS = ("POST", "PUT", "PATCH", "DELETE")
MAX_KEY_LENGTH = 255
MAX_REPLY_BYTES = 1024 * 1024
WAIT_FOR_TWIN_S = 30


class Idempotency:
    def __init__(self, app: ASGIApp, controller: Controller) -> None:
        self._app = app
        self._controller = controller
        self._turns: WeakValueDictionary[tuple[str, bytes], asyncio.Lock] = WeakValueDictionary()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        writes = scope.get("method") in WRITING_METHODS and scope["path"].startswith("/v1/")
        keys = Headers(scope=scope).getlist(KEY_HEADER) if writes else []
        attempt = await to_thread.run_sync(self._identify, scope, keys[0]) if keys else None
        if attempt is None:
            await self._app(scope, receive, send)
        elif len(keys) > 1 or not re.fullmatch(f"[ -~]{{1,{MAX_KEY_LENGTH}}}", keys[0]):
            wanted = f"one {KEY_HEADER} of 1 to {MAX_KEY_LENGTH} ASCII characters"
            await _problem(400, f"send {wanted}, such as a UUID")(scope, receive, send)
        else:
            await self._take_turn(attempt, scope, receive, send)

    def _identify(self, scope: Scope, key: str) -> Attempt | None:
        """None leaves a caller who may not write to the route, which refuses with the reason."""
        headers = Headers(scope=scope)
        _, token = get_authorization_scheme_param(headers.get("Authorization"))
        person = headers.get(PERSON_HEADER)
        try:
            with self._controller.read() as db:
                caller = identify(db, token, person, writing=False)
        except Refusal:
            return None
        head = repr((scope["method"], scope["path"], scope["query_string"], person))
        return Attempt(self._controller, caller.token_id, token, key, head)

    async def _take_turn(
        self, attempt: Attempt, scope: Scope, receive: Receive, send: Send
    ) -> None:
        async def watched() -> Message:
            message = await receive()
            if message["type"] == "http.request":
                attempt.see_body(message.get("body", b""), last=not message.get("more_body"))
            return message

        turn = self._turns.setdefault(attempt.row_id, asyncio.Lock())
        try:
            await asyncio.wait_for(turn.acquire(), WAIT_FOR_TWIN_S)
        except TimeoutError:
            busy = _problem(
                503, "a request with this idempotency key is still running; repeat later"
            )
            await busy(scope, receive, send)
            return
        try:
            earlier = await to_thread.run_sync(attempt.earlier)
            if earlier is None:
                await self._run(attempt, scope, watched, send)
                return
        finally:
            turn.release()
        response = await _answer_repeat(attempt, earlier, scope, watched)
        await response(scope, receive, send)

    async def _run(self, attempt: Attempt, scope: Scope, receive: Receive, send: Send) -> None:
        reply, complete = Reply(status=500, headers=[]), False

        async def recorded(message: Message) -> None:
            nonlocal reply, complete
            if message["type"] == "http.response.start":
                reply = Reply(status=message["status"], headers=message.get("headers", []))
            elif len(reply.body) <= MAX_REPLY_BYTES:
                reply.body += message.get("body", b"")
                complete = not message.get("more_body") and len(reply.body) <= MAX_REPLY_BYTES
            await send(message)

        context = current_attempt.set(attempt)
        try:
            await self._app(scope, receive, recorded)
        finally:
            attempt.over = True
            current_attempt.reset(context)
        # A refusal that changed nothing leaves the key free for another try.
        if attempt.took_effect or reply.status < 400:
            await to_thread.run_sync(attempt.remember, reply if complete else None)


async def _answer_repeat(
    attempt: Attempt, earlier: UsedKey, scope: Scope, receive: Receive
) -> Response:
    if not scope["app"].state.limiter.hit(REQUESTS_PER_TOKEN, earlier.token_id):
        return _problem(429, "too many requests in a minute; slow down")
    while (
        earlier.body_digest and not attempt.body_ended and attempt.body_bytes <= earlier.body_bytes
    ):
        if (await receive())["type"] != "http.request":
            break
    if not attempt.repeats(earlier):
        return _problem(422, "this idempotency key was used for another request; use a new key")
    if earlier.sealed_reply is None:
        response = _problem(
            409, "this request has already been carried out, but its reply was not kept"
        )
        response.headers[OUTCOME_HEADER] = "reply-lost"
        return response
    reply = attempt.open_reply(earlier.sealed_reply)
    response = Response(reply.body, reply.status)
    response.raw_headers = [*reply.headers, (OUTCOME_HEADER.lower().encode(), b"replayed")]
    return response


def _problem(status: int, text: str) -> Response:
    return JSONResponse({"error": text}, status)
