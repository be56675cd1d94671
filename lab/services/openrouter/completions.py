"""Chat completions, whole or as a stream. An accepted call is billed in full, even if cancelled."""

import asyncio
import json
import secrets
from collections.abc import AsyncIterator, Iterator
from typing import Any

from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from lab.services.openrouter.account import Account, Generation, Key, OpenRouterError
from lab.services.openrouter.script import ChatRequest, Route, Turn

DOLLARS_A_PROMPT_TOKEN = 3e-6
DOLLARS_A_COMPLETION_TOKEN = 15e-6
CHARS_A_TOKEN = 4
CHARS_A_CHUNK = 24
PROVIDERS = {
    "anthropic": "Anthropic",
    "amazon-bedrock": "Amazon Bedrock",
    "google-vertex": "Google",
    "openai": "OpenAI",
    "azure": "Azure",
    "fireworks": "Fireworks",
    "groq": "Groq",
    "together": "Together",
}
PROVIDER_FAILURE = {"code": 502, "message": "Provider disconnected unexpectedly"}

Json = dict[str, Any]


def complete(account: Account, key: Key, request: ChatRequest) -> "Completion":
    if key.remaining(account.clock.now()) == 0:
        period = key.limit_reset or "total"
        raise OpenRouterError(account.spent_key_status, f"Key limit exceeded ({period} limit)")
    provider = _choose_provider(request.provider or Route())
    turn = account.model.answer(request)
    if turn.error:
        raise OpenRouterError(turn.error, "Provider returned error")
    said = turn.text + turn.reasoning + "".join(call.model_dump_json() for call in turn.calls)
    prompt_tokens = sum(len(message.text) for message in request.messages) // CHARS_A_TOKEN + 1
    completion_tokens = len(said) // CHARS_A_TOKEN + 1
    price = prompt_tokens * DOLLARS_A_PROMPT_TOKEN + completion_tokens * DOLLARS_A_COMPLETION_TOKEN
    generation = Generation(
        id=f"gen-{secrets.token_hex(12)}",
        created=account.clock.now(),
        model=request.model,
        provider=provider,
        streamed=bool(request.stream),
        prompt_tokens=prompt_tokens,
        completion_tokens=completion_tokens,
        cost=round(price, 9) if turn.cost is None else turn.cost,
        finish_reason="error" if turn.breaks else "tool_calls" if turn.calls else "stop",
    )
    key.generations[generation.id] = generation
    return Completion(account, generation, turn)


def _choose_provider(route: Route) -> str:
    allowed = list(PROVIDERS) if route.only is None else route.only
    for slug in [*(route.order or []), *allowed]:
        if slug in allowed and (name := PROVIDERS.get(slug.partition("/")[0])):
            return name
    raise OpenRouterError(404, "No allowed providers are available for the selected model.")


class Completion(StreamingResponse):
    """The headers leave as soon as the call is accepted, also when the reply is not a stream."""

    def __init__(self, account: Account, generation: Generation, turn: Turn) -> None:
        self._account, self._generation, self._turn = account, generation, turn
        super().__init__(
            self._stream() if generation.streamed else self._whole(),
            media_type="text/event-stream" if generation.streamed else "application/json",
            headers={"X-Generation-Id": generation.id},
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:
            self._end()

    def _end(self, *, delivered: bool = False) -> None:
        if self._generation.ended is None:
            self._generation.ended = self._account.clock.now()
            self._generation.delivered = delivered

    async def _whole(self) -> AsyncIterator[str]:
        await self._held()
        await asyncio.sleep(self._turn.pause_s)
        turn = self._turn
        message: Json = {
            "role": "assistant",
            "content": turn.text,
            "reasoning": turn.reasoning or None,
        }
        if turn.calls:
            message["tool_calls"] = self._tool_calls()
        choice = {"index": 0, "finish_reason": self._generation.finish_reason, "message": message}
        reply = self._envelope("chat.completion", [choice])
        reply |= {"system_fingerprint": None, "usage": self._usage()}
        self._end(delivered=True)
        yield json.dumps({"error": PROVIDER_FAILURE} if turn.breaks else reply)

    async def _stream(self) -> AsyncIterator[str]:
        yield ": OPENROUTER PROCESSING\n\n"
        yield self._chunk({"role": "assistant", "content": ""})
        await self._held()
        for delta in self._deltas():
            await asyncio.sleep(self._turn.pause_s)
            yield self._chunk(delta)
        self._end(delivered=True)
        if self._turn.breaks:
            yield self._chunk({"content": ""}, "error", error=PROVIDER_FAILURE)
            return
        yield self._chunk({"content": ""}, self._generation.finish_reason)
        yield self._chunk(None, usage=self._usage())
        yield "data: [DONE]\n\n"

    async def _held(self) -> None:
        if self._turn.hold is not None:
            await self._account.holds[self._turn.hold].wait()

    def _deltas(self) -> Iterator[Json]:
        yield from ({"content": "", "reasoning": piece} for piece in _pieces(self._turn.reasoning))
        yield from ({"content": piece} for piece in _pieces(self._turn.text))
        for call in self._tool_calls():
            function = call["function"]
            yield {"tool_calls": [call | {"function": function | {"arguments": ""}}]}
            for piece in _pieces(function["arguments"]):
                yield {"tool_calls": [{"index": call["index"], "function": {"arguments": piece}}]}

    def _tool_calls(self) -> list[Json]:
        return [
            {
                "index": index,
                "id": f"call_{secrets.token_hex(12)}",
                "type": "function",
                "function": {"name": call.name, "arguments": json.dumps(call.arguments)},
            }
            for index, call in enumerate(self._turn.calls)
        ]

    def _usage(self) -> Json:
        generation = self._generation
        tokens = {
            "prompt_tokens": generation.prompt_tokens,
            "completion_tokens": generation.completion_tokens,
            "total_tokens": generation.prompt_tokens + generation.completion_tokens,
        }
        return tokens if self._turn.omit_cost else {**tokens, "cost": generation.cost}

    def _chunk(self, delta: Json | None, finish_reason: str | None = None, **more: Json) -> str:
        choices = [{"index": 0, "delta": delta, "finish_reason": finish_reason}] if delta else []
        return f"data: {json.dumps(self._envelope('chat.completion.chunk', choices) | more)}\n\n"

    def _envelope(self, kind: str, choices: list[Json]) -> Json:
        return {
            "id": self._generation.id,
            "object": kind,
            "created": int(self._generation.created.timestamp()),
            "model": self._generation.model,
            "provider": self._generation.provider,
            "choices": choices,
        }


def _pieces(text: str) -> list[str]:
    return [text[start : start + CHARS_A_CHUNK] for start in range(0, len(text), CHARS_A_CHUNK)]
