"""A stand-in for Anthropic's Messages API, with its web search tool."""

import json
import secrets
from dataclasses import dataclass, field
from typing import Annotated, Any

from fastapi import Depends, FastAPI, Header, Request
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict, Field

from lab.services import LabContext, StandIn

MODELS = {"claude-haiku-4-5-20251001": "Claude Haiku 4.5"}
CITED_CHARS = 150
# The lab's sample sites, which every search finds.
INDEX = {"https://example.com/": "Example", "https://docs.example.org/": "Example documentation"}

Json = dict[str, Any]


class MessageRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    model: str
    max_tokens: int
    messages: list[Json] = Field(min_length=1)
    system: str = ""
    tools: list[Json] = []


@dataclass
class Anthropic:
    key: str = field(default_factory=lambda: f"sk-ant-{secrets.token_urlsafe(32)}")
    requests: list[MessageRequest] = field(default_factory=list)
    # Each is used up by the next call that it fits.
    answers: list[str] = field(default_factory=list)
    search_errors: list[str] = field(default_factory=list)
    pauses: int = 0

    def respond(self, request: MessageRequest) -> tuple[list[Json], str]:
        asked = str(request.messages[0]["content"])
        if not any(tool.get("name") == "web_search" for tool in request.tools):
            summary = {"category": "other", "urgency": "normal", "title": "Mail", "summary": asked}
            text = self.answers.pop(0) if self.answers else json.dumps(summary)
            return [{"type": "text", "text": text}], "end_turn"
        if request.messages[-1]["role"] == "assistant":
            return _citing(asked), "end_turn"
        if self.search_errors:
            failure = {
                "type": "web_search_tool_result_error",
                "error_code": self.search_errors.pop(0),
            }
            return _searching(asked, failure), "end_turn"
        sealed = {"type": "web_search_result", "page_age": None, "encrypted_content": "c2VhbGVk"}
        found = _searching(asked, [sealed | {"url": url, "title": INDEX[url]} for url in INDEX])
        if self.pauses:
            self.pauses -= 1
            return found, "pause_turn"
        return found + _citing(asked), "end_turn"


def _searching(query: str, outcome: object) -> list[Json]:
    use = f"srvtoolu_{secrets.token_hex(12)}"
    return [
        {"type": "server_tool_use", "id": use, "name": "web_search", "input": {"query": query}},
        {"type": "web_search_tool_result", "tool_use_id": use, "content": outcome},
    ]


def _citing(query: str) -> list[Json]:
    cited = {"type": "web_search_result_location", "encrypted_index": "c2VhbGVk"}
    cited["cited_text"] = f"A page of the lab about {query}"[:CITED_CHARS]
    return [
        {
            "type": "text",
            "text": f"See {title}.",
            "citations": [cited | {"url": url, "title": title}],
        }
        for url, title in INDEX.items()
    ]


class AnthropicError(Exception):
    def __init__(self, status: int, kind: str, message: str) -> None:
        error = {"type": kind, "message": message}
        self.reply = JSONResponse(
            {"type": "error", "error": error, "request_id": "req_lab"}, status
        )


def _require_model(model: str) -> None:
    if model not in MODELS:
        raise AnthropicError(404, "not_found_error", f"model: {model}")


def create_app(anthropic: Anthropic) -> FastAPI:
    async def admit(
        authorization: Annotated[str, Header()] = "",
        x_api_key: Annotated[str, Header()] = "",
        anthropic_version: Annotated[str, Header()] = "",
    ) -> None:
        if authorization != f"Bearer {anthropic.key}" and x_api_key != anthropic.key:
            raise AnthropicError(401, "authentication_error", "invalid API key")
        if anthropic_version not in ("2023-06-01", "2026-10-21"):
            raise AnthropicError(400, "invalid_request_error", "anthropic-version is required")

    app = FastAPI(openapi_url=None, dependencies=[Depends(admit)])

    @app.exception_handler(AnthropicError)
    async def refuse(_: Request, error: AnthropicError) -> JSONResponse:
        return error.reply

    @app.get("/v1/models/{model}")
    async def show_model(model: str) -> Json:
        _require_model(model)
        return {"id": model, "type": "model", "display_name": MODELS[model]}

    @app.post("/v1/messages")
    async def create_message(request: MessageRequest) -> JSONResponse:
        _require_model(request.model)
        anthropic.requests.append(request)
        content, stop_reason = anthropic.respond(request)
        searches = sum(isinstance(block.get("content"), list) for block in content)
        tool_use = {"web_search_requests": searches, "web_fetch_requests": 0}
        message = {"id": f"msg_{secrets.token_hex(12)}", "type": "message", "role": "assistant"}
        return JSONResponse(
            {
                **message,
                "model": request.model,
                "content": content,
                "stop_reason": stop_reason,
                "stop_sequence": None,
                "usage": {"input_tokens": 100, "output_tokens": 50, "server_tool_use": tool_use},
            }
        )

    return app


def stand_in(lab: LabContext) -> StandIn:
    anthropic = Anthropic()
    app = create_app(anthropic)
    return StandIn(["api.anthropic.com"], app, environment={"ANTHROPIC_API_KEY": anthropic.key})
