"""A client of the Model Context Protocol's Streamable HTTP transport, for tools alone."""

import json
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count
from typing import Any, TypeVar

import httpx
from httpx_sse import EventSource, SSEError
from pydantic import BaseModel, Field

from fleet.errors import Unavailable

PROTOCOL_VERSION = "2025-06-18"
MAX_REPLY_BYTES = 2 * 1024 * 1024
MAX_TOOLS = 200
CONNECT_TIMEOUT_S = 5

ResultT = TypeVar("ResultT", bound=BaseModel)


class McpTool(BaseModel):
    name: str = Field(max_length=128)
    description: str | None = None
    input_schema: dict[str, Any] = Field(alias="inputSchema")
    meta: dict[str, Any] | None = Field(None, alias="_meta")


class McpResult(BaseModel):
    content: list[dict[str, Any]] = []
    structured: Any = Field(None, alias="structuredContent")
    is_error: bool = Field(False, alias="isError")

    @property
    def text(self) -> str:
        if not self.content and self.structured is not None:
            return json.dumps(self.structured)
        return "\n".join(_block_text(block) for block in self.content)


def _block_text(block: dict[str, Any]) -> str:
    inner = resource if isinstance(resource := block.get("resource"), dict) else block
    return str(inner.get("text", inner.get("uri", f"[{block.get('type')} left out]")))


class _Greeting(BaseModel):
    version: str = Field(alias="protocolVersion", pattern=r"^[0-9-]{10}$")


class _Page(BaseModel):
    tools: list[McpTool]
    cursor: str | None = Field(None, alias="nextCursor")


class _Error(BaseModel):
    message: str = ""


class _Reply(BaseModel):
    id: int | str | None = None
    method: str | None = None
    result: dict[str, Any] | None = None
    error: _Error | None = None


class _BoundedStream(httpx.SyncByteStream):
    def __init__(self, stream: httpx.SyncByteStream, deadline: float) -> None:
        self._stream, self._deadline = stream, deadline

    def __iter__(self) -> Iterator[bytes]:
        size = 0
        for chunk in self._stream:
            size += len(chunk)
            if size > MAX_REPLY_BYTES or time.monotonic() > self._deadline:
                raise Unavailable("the workspace's answer was too long or too slow")
            yield chunk

    def close(self) -> None:
        self._stream.close()


class McpSession:
    def __init__(
        self, http: httpx.Client, url: str, headers: Mapping[str, str], timeout_s: float
    ) -> None:
        self._http, self._url = http, url
        self._headers = {
            **headers,
            "Accept": "application/json, text/event-stream",
            "Accept-Encoding": "identity",
        }
        self._deadline = time.monotonic() + timeout_s
        self._ids = count(1)

    @contextmanager
    def opened(self) -> Iterator["McpSession"]:
        hello = {
            "protocolVersion": PROTOCOL_VERSION,
            "capabilities": {},
            "clientInfo": {"name": "vezoft-fleet", "version": "1"},
        }
        try:
            self._headers["MCP-Protocol-Version"] = self._ask(
                "initialize", hello, _Greeting
            ).version
            with self._post({"method": "notifications/initialized"}):
                pass
            yield self
        except (httpx.HTTPError, SSEError) as error:
            raise Unavailable(f"cannot reach the workspace: {type(error).__name__}") from None
        except ValueError:
            raise Unavailable("the workspace's answer is not valid MCP") from None
        finally:
            if "Mcp-Session-Id" in self._headers:
                with suppress(httpx.HTTPError):
                    self._http.delete(self._url, headers=self._headers, timeout=CONNECT_TIMEOUT_S)

    def list_tools(self) -> list[McpTool]:
        page = self._ask("tools/list", {}, _Page)
        tools = page.tools
        while page.cursor and page.tools and len(tools) < MAX_TOOLS:
            page = self._ask("tools/list", {"cursor": page.cursor}, _Page)
            tools += page.tools
        return tools[:MAX_TOOLS]

    def call_tool(self, name: str, arguments: dict[str, Any]) -> McpResult:
        return self._ask("tools/call", {"name": name, "arguments": arguments}, McpResult)

    def _ask(self, method: str, params: dict[str, Any], kind: type[ResultT]) -> ResultT:
        asked = next(self._ids)
        with self._post({"id": asked, "method": method, "params": params}) as response:
            for body in _bodies(response):
                reply = _Reply.model_validate_json(body)
                if reply.error:
                    raise Unavailable(f"the workspace refused: {reply.error.message[:500]}")
                if reply.id == asked and reply.method is None:
                    return kind.model_validate(reply.result)
        raise Unavailable("the workspace hung up without an answer")

    @contextmanager
    def _post(self, message: dict[str, Any]) -> Iterator[httpx.Response]:
        left_s = max(0.001, self._deadline - time.monotonic())
        with self._http.stream(
            "POST",
            self._url,
            json={"jsonrpc": "2.0", **message},
            headers=self._headers,
            timeout=httpx.Timeout(left_s, connect=CONNECT_TIMEOUT_S),
        ) as response:
            if not response.is_success:
                raise Unavailable(f"the workspace answered with status {response.status_code}")
            if session_id := response.headers.get("Mcp-Session-Id"):
                self._headers["Mcp-Session-Id"] = session_id
            if isinstance(response.stream, httpx.SyncByteStream):
                response.stream = _BoundedStream(response.stream, self._deadline)
            yield response


def _bodies(response: httpx.Response) -> Iterator[str | bytes]:
    if response.headers.get("Content-Type", "").startswith("text/event-stream"):
        yield from (event.data for event in EventSource(response).iter_sse() if event.data)
    else:
        yield response.read()
