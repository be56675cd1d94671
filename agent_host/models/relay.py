"""Relays one session's model calls, with the key that the session never sees."""

import asyncio
import uuid
from collections.abc import Awaitable, Callable
from contextlib import suppress
from http import HTTPStatus

import aiohttp
from aiohttp import web

from agent_host.models.admission import MAX_REQUEST_BYTES, Admitted, admit, allowed_models
from agent_host.models.bill import Bill
from agent_host.models.meter import Meter, Verdict, worst_cost_usd
from agent_host.outbound import probing_socket
from core.errors import Refusal
from core.link.work import ModelSpend, Outcome, Session

CALLS_PER_STEP = 2
# Requests that are being read or wait for the meter are held in memory.
MAX_HELD_REQUESTS = 64
MAX_HELD_BYTES = 8 * MAX_REQUEST_BYTES
MAX_ERROR_BYTES = 64 * 1024
CLOSING_GRACE_S = 2
TIMEOUT = aiohttp.ClientTimeout(total=None, connect=15, sock_read=600)
CAPS = {
    Verdict.OUT_OF_STEPS: (Outcome.OUT_OF_STEPS, 403, "this session has used all its model calls"),
    Verdict.OUT_OF_BUDGET: (Outcome.OUT_OF_BUDGET, 402, "the monthly spending cap is reached"),
}


def error(status: int, message: str) -> web.Response:
    return web.json_response({"error": {"code": status, "message": message}}, status=status)


def is_spent_key(status: int, body: bytes) -> bool:
    """OpenRouter documents 402 for a key at its limit, and answers 403.

    A 402 that names no limit is about the operator's credit, which is not the employee's doing.
    """
    return b"limit" in body.lower() if status == 402 else status == 403 and b"Key limit" in body


class Relay:
    def __init__(
        self, session: Session, budget_usd: float, report: Callable[[ModelSpend], Awaitable[None]]
    ) -> None:
        self.meter = Meter(session.limits.steps * CALLS_PER_STEP, budget_usd)
        self.cap: Outcome | None = None
        self.capped = asyncio.Event()
        self.provider_down = False  # As of the latest call.
        self._session = session
        self._report = report
        self._changed = asyncio.Event()
        self._calls: set[asyncio.Task[web.StreamResponse]] = set()
        self._held_bytes = 0
        self._closed = False
        self._client = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(keepalive_timeout=60, socket_factory=probing_socket),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=TIMEOUT,
            headers={
                "Authorization": f"Bearer {session.models.api_key}",
                "Content-Type": "application/json",
                "Accept-Encoding": "identity",
            },
        )

    def set_budget(self, budget_usd: float) -> None:
        self.meter.budget_usd = budget_usd
        self._changed.set()

    def list_models(self) -> web.Response:
        models = self._session.models
        listed = [
            {"id": name, "object": "model", "context_length": models.context_tokens}
            for name in allowed_models(models)
        ]
        return web.json_response({"object": "list", "data": listed})

    async def complete(self, request: web.Request) -> web.StreamResponse:
        size = request.content_length or MAX_REQUEST_BYTES
        if size > MAX_REQUEST_BYTES:
            return error(413, f"a request may hold at most {MAX_REQUEST_BYTES >> 20} MiB")
        if len(self._calls) >= MAX_HELD_REQUESTS or self._held_bytes + size > MAX_HELD_BYTES:
            return error(429, "too many model calls at once; wait for some to end")
        call = asyncio.create_task(self._complete(request))
        self._calls.add(call)
        self._held_bytes += size
        try:
            return await call
        finally:
            self._calls.discard(call)
            self._held_bytes -= size

    async def close(self) -> None:
        """Returns once every call is reported. One still open is left for the controller."""
        self._closed = True
        self._changed.set()
        if self._calls:
            _, late = await asyncio.wait(self._calls, timeout=CLOSING_GRACE_S)
            for call in late:
                call.cancel()
            await asyncio.gather(*late, return_exceptions=True)
        await self._client.close()

    async def _complete(self, request: web.Request) -> web.StreamResponse:
        try:
            body = await request.clone(client_max_size=MAX_REQUEST_BYTES + 1).read()
            admitted = admit(body, self._session.models)
        except Refusal as refusal:
            return error(400, str(refusal))
        while (verdict := self.meter.judge()) is Verdict.WAIT and not self._closed:
            self._changed.clear()
            await self._changed.wait()
        if self._closed or request.transport is None:
            return error(403, "the work session has ended")
        if verdict is not Verdict.GO:
            return self._refuse_at_cap(verdict)
        worst_usd = worst_cost_usd(len(admitted.body), admitted.max_output_tokens)
        self.meter.open(worst_usd)
        spend = ModelSpend(
            session_id=self._session.id, call_id=uuid.uuid4().hex, model=admitted.model
        )
        bill = Bill()
        try:
            return await self._forward(request, admitted, spend, bill)
        finally:
            self.meter.close(worst_usd, bill.usage.cost)
            self._changed.set()
            if bill.usage.cost != 0 or bill.generation_id:
                await asyncio.shield(self._report(priced(spend, bill)))

    async def _forward(
        self, request: web.Request, admitted: Admitted, spend: ModelSpend, bill: Bill
    ) -> web.StreamResponse:
        url = f"{self._session.models.base_url}/chat/completions"
        try:
            async with self._client.post(url, data=admitted.body, allow_redirects=False) as answer:
                if answer.status == HTTPStatus.OK:
                    return await self._pass_on(request, answer, spend, bill)
                bill.usage.cost = 0
                return self._pass_on_error(answer, await answer.content.read(MAX_ERROR_BYTES))
        except (aiohttp.ClientError, TimeoutError) as failure:
            if isinstance(failure, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError):
                bill.usage.cost = 0
            self.provider_down = True
            return error(502, f"the model provider cannot be reached ({type(failure).__name__})")

    async def _pass_on(
        self, request: web.Request, answer: aiohttp.ClientResponse, spend: ModelSpend, bill: Bill
    ) -> web.StreamResponse:
        bill.streamed = answer.content_type == "text/event-stream"
        bill.generation_id = answer.headers.get("X-Generation-Id")
        response = web.StreamResponse(headers={"Content-Type": answer.content_type})
        # A caller that leaves does not end the reading: the cost comes last.
        with suppress(ConnectionError):
            await response.prepare(request)
        announcing: asyncio.Future[None] | None = None
        try:
            while True:
                chunk = answer.content.read_nowait()
                if not chunk and not announcing and bill.generation_id and not bill.usage.cost:
                    # About to wait, so from here on a crash must not lose the call.
                    announcing = asyncio.ensure_future(self._report(priced(spend, bill)))
                if not (chunk := chunk or await answer.content.readany()):
                    break
                with suppress(ConnectionError):
                    await response.write(chunk)
                bill.feed(chunk)
        except (aiohttp.ClientError, TimeoutError):
            bill.failed = True
            # A clean end would pass a broken answer off as whole.
            if request.transport:
                request.transport.abort()
        else:
            with suppress(ConnectionError):
                await response.write_eof()
        bill.finish()
        self.provider_down = bill.failed
        if announcing:
            await asyncio.shield(announcing)
        return response

    def _pass_on_error(self, answer: aiohttp.ClientResponse, body: bytes) -> web.Response:
        if is_spent_key(answer.status, body):
            return self._refuse_at_cap(Verdict.OUT_OF_BUDGET)
        self.provider_down = answer.status in (401, 402, 404, 408, 429) or answer.status >= 500
        headers = {"Content-Type": answer.content_type}
        if "Retry-After" in answer.headers:
            headers["Retry-After"] = answer.headers["Retry-After"]
        body = body.replace(self._session.models.api_key.encode(), b"[key]")
        return web.Response(status=answer.status, body=body, headers=headers)

    def _refuse_at_cap(self, verdict: Verdict) -> web.Response:
        self.cap, status, message = CAPS[verdict]
        self.capped.set()
        return error(status, message)


def priced(spend: ModelSpend, bill: Bill) -> ModelSpend:
    return spend.model_copy(
        update={
            "generation_id": bill.generation_id,
            "cost_usd": bill.usage.cost,
            "prompt_tokens": bill.usage.prompt_tokens,
            "completion_tokens": bill.usage.completion_tokens,
        }
    )
