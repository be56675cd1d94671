"""The HTTP front: tokens, the rate limit, injected faults, the call log and the lab's controls."""

import json
from functools import partial
from typing import Any

from pydantic import BaseModel, ValidationError
from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from lab.cloud import floating_ips, images, lookups, members, networks, rescue, servers
from lab.cloud.catalogue import LOCATIONS, SERVER_TYPES, offer_named
from lab.cloud.cloud import Cloud, LoggedCall
from lab.cloud.errors import ApiError, invalid
from lab.cloud.faults import Fault, FaultKind
from lab.cloud.operations import Call, Operation

OPERATIONS = [
    operation
    for module in (servers, members, networks, floating_ips, images, rescue, lookups)
    for operation in module.operation
]
FAULT_TARGETS = sorted({operation.name for operation in OPERATIONS} | {"change_protection"})
MAX_BODY_BYTES = 1024 * 1024
TOKEN_PREFIX_LENGTH = 10


class DeadServer(BaseModel):
    name: str
    hang: bool = False


class BrokenConnection(Response):
    """Promises a body and never sends it, so the HTTP server has to drop the connection."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = [(b"content-length", b"1")]
        await send({"type": "http.response.start", "status": 200, "headers": headers})


def create_app(cloud: Cloud) -> Starlette:
    routes = [
        Route(
            "/v1" + operation.path.replace("{id}", "{id:int}"),
            partial(_answer, cloud, operation),
            methods=[operation.method],
            name=operation.name,
        )
        for operation in OPERATIONS
    ]
    routes += [
        Route("/lab/faults", partial(_control_faults, cloud), methods=["GET", "POST", "DELETE"]),
        Route("/lab/dead-servers", partial(_kill_server, cloud), methods=["POST"]),
        Route("/lab/calls", partial(_show_calls, cloud)),
    ]
    refusals = dict.fromkeys([ApiError, HTTPException, ValidationError], _refuse)
    return Starlette(routes=routes, exception_handlers=refusals)


async def _answer(cloud: Cloud, operation: Operation, request: Request) -> Response:
    body = None
    try:
        _admit(cloud, operation, request.headers)
        body = _parse(await request.body())
        if fault := cloud.faults.strike(FaultKind.ERROR, operation.name):
            raise _injected(fault)
        call = Call(operation.name, request.path_params.get("id", 0), request.query_params, body)
        reply = await operation.perform(cloud, call)
        status = 201 if operation.method == "POST" else 200
        response = Response(status_code=204) if reply is None else JSONResponse(reply, status)
    except ApiError as error:
        response = _refuse(request, error)
    lost = cloud.faults.strike(FaultKind.LOST_REPLY, operation.name)
    logged = LoggedCall(
        operation.name, operation.method, request.url.path, body, response.status_code, bool(lost)
    )
    cloud.calls.append(logged)
    for observer in cloud.observers:
        observer(logged)
    if lost:
        return _refuse(request, _injected(lost)) if lost.code else BrokenConnection()
    response.headers.update(cloud.rate_limit.headers(cloud.clock.now()))
    return response


def _admit(cloud: Cloud, operation: Operation, headers: Headers) -> None:
    scheme, _, token = headers.get("Authorization", "").partition(" ")
    if scheme != "Bearer" or token not in (cloud.token, cloud.read_only_token):
        raise ApiError("unauthorized", "unable to authenticate")
    if not cloud.rate_limit.admit(cloud.clock.now()):
        # The real message has been seen to hold the start of the token.
        who = f"{token[:TOKEN_PREFIX_LENGTH]}:project"
        message = f"limit of {cloud.rate_limit.limit} requests per hour for {who} reached"
        raise ApiError("rate_limit_exceeded", message, {})
    if token != cloud.token and operation.method != "GET":
        raise ApiError("token_readonly", "the token is only allowed to perform GET requests")


def _parse(raw: bytes) -> Any:
    if len(raw) > MAX_BODY_BYTES:
        raise ApiError("json_error", "the request is too large")
    try:
        return json.loads(raw or "null")
    except (ValueError, RecursionError):
        raise ApiError("json_error", "a valid JSON document is required") from None


def _injected(fault: Fault) -> ApiError:
    code = fault.code or "server_error"
    return ApiError(code, code.replace("_", " "))


def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        error = invalid(".".join(map(str, first["loc"])), first["msg"])
    if not isinstance(error, ApiError):
        wrong_method = isinstance(error, HTTPException) and error.status_code == 405
        code = "method_not_allowed" if wrong_method else "not_found"
        error = ApiError(code, "the lab's cloud has no such operation")
    if "/lab/" in request.url.path:
        return PlainTextResponse(str(error), error.status)
    return JSONResponse(error.body, error.status)


async def _control_faults(cloud: Cloud, request: Request) -> Response:
    if request.method == "POST":
        fault = Fault.model_validate_json(await request.body())
        if fault.operation not in (None, *FAULT_TARGETS):
            raise invalid("operation", f"must be one of {', '.join(FAULT_TARGETS)}")
        if fault.location:
            offer_named(LOCATIONS, fault.location, "location")
        if fault.server_type:
            offer_named(SERVER_TYPES, fault.server_type, "server_type")
        cloud.faults.add(fault)
    elif request.method == "DELETE":
        cloud.faults.clear()
    return JSONResponse([fault.model_dump(mode="json") for fault in cloud.faults.pending])


async def _kill_server(cloud: Cloud, request: Request) -> Response:
    dead = DeadServer.model_validate_json(await request.body())
    await cloud.kill(dead.name, hang=dead.hang)
    return Response(status_code=204)


async def _show_calls(cloud: Cloud, _: Request) -> Response:
    return JSONResponse([vars(call) for call in cloud.calls])
