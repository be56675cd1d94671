"""The Model Context Protocol's streamable HTTP, without sessions: one POST, one JSON answer.

The official library would add a web framework to a daemon that needs four methods of it.
"""

from typing import Any

from aiohttp import web
from pydantic import BaseModel, ValidationError

from agent_host.callers import Caller
from agent_host.toolbox.catalogue import Catalogue
from core.errors import describe_invalid

VERSIONS = ("2025-03-26", "2025-06-18", "2025-11-25")
# A call must fit a frame of the link, however its text is escaped.
MAX_REQUEST_BYTES = 1024 * 1024
INVALID_REQUEST, NO_SUCH_METHOD = -32600, -32601


class Parameters(BaseModel):
    protocolVersion: str = ""
    name: str = ""
    arguments: dict[str, Any] | None = None


class Request(BaseModel):
    id: int | str | None = None
    method: str
    params: Parameters | None = None


def failure(request_id: int | str | None, code: int, message: str, status: int) -> web.Response:
    error = {"code": code, "message": message}
    return web.json_response({"jsonrpc": "2.0", "id": request_id, "error": error}, status=status)


async def answer(catalogue: Catalogue, http: web.Request, caller: Caller) -> web.Response:
    try:
        body = await http.clone(client_max_size=MAX_REQUEST_BYTES).read()
        request = Request.model_validate_json(body)
    except web.HTTPRequestEntityTooLarge:
        return failure(None, INVALID_REQUEST, "a tool's arguments may hold at most 1 MiB", 413)
    except ValidationError as error:
        return failure(None, INVALID_REQUEST, describe_invalid(error), 400)
    if request.id is None:
        return web.Response(status=202)
    parameters = request.params or Parameters()
    result: dict[str, Any]
    match request.method:
        case "initialize":
            asked = parameters.protocolVersion
            result = {
                "protocolVersion": asked if asked in VERSIONS else VERSIONS[-1],
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "employee", "version": "1"},
            }
        case "ping":
            result = {}
        case "tools/list":
            tools = [
                {"name": t.name, "description": t.description, "inputSchema": t.input_schema}
                for t in await catalogue.list(caller)
            ]
            result = {"tools": tools}
        case "tools/call":
            called = await catalogue.call(parameters.name, parameters.arguments or {}, caller)
            content = [{"type": "text", "text": called.text}]
            result = {"content": content, "isError": called.is_error}
        case _:
            return failure(request.id, NO_SUCH_METHOD, "no such method", 200)
    return web.json_response({"jsonrpc": "2.0", "id": request.id, "result": result})
