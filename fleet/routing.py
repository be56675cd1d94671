"""The three kinds of router, and what their routes can ask for.

A route is protected by the router that it is on, whether or not it asks who is calling.
"""

from collections.abc import Callable, Coroutine
from typing import Annotated, Any
from urllib.parse import unquote

from fastapi import APIRouter, Depends, Header, HTTPException, Request, Response
from fastapi.routing import APIRoute
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from limits import RateLimitItemPerMinute
from pydantic import BaseModel, ConfigDict
from sqlalchemy import select
from starlette.requests import HTTPConnection
from starlette.types import Message

from fleet.access.caller import PERSON_HEADER, Caller, identify
from fleet.access.vault import digest
from fleet.controller import Controller
from fleet.errors import Forbidden, TooFast, Unauthenticated
from fleet.machines.tables import Machine

MAX_JSON_BYTES = 8 * 1024 * 1024
REQUESTS_PER_TOKEN = RateLimitItemPerMinute(12_000)


class View(BaseModel):
    """A reply that can be read from a row: `SomeView.model_validate(row)`."""

    model_config = ConfigDict(from_attributes=True)


class Problem(BaseModel):
    error: str


class _BoundedRoute(APIRoute):
    """FastAPI reads a declared body whole, before any dependency. Streamed ones set own limits."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def bounded(request: Request) -> Response:
            size = 0

            async def receive() -> Message:
                nonlocal size
                message = await request.receive()
                size += len(message.get("body", b""))
                if size > MAX_JSON_BYTES:
                    raise HTTPException(413, f"a body may hold at most {MAX_JSON_BYTES >> 20} MiB")
                return message

            return await handle(Request(request.scope, receive))

        return handle if self.body_field is None else bounded


async def _controller(connection: HTTPConnection) -> Controller:
    controller: Controller = connection.app.state.controller
    return controller


TheController = Annotated[Controller, Depends(_controller)]


async def _bearer(
    given: Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))],
) -> str:
    if given is None:
        raise Unauthenticated("send a token, as `Authorization: Bearer TOKEN`")
    return given.credentials


def _count_request(request: Request, credential_id: str) -> None:
    if not request.app.state.limiter.hit(REQUESTS_PER_TOKEN, credential_id):
        raise TooFast(f"more than {REQUESTS_PER_TOKEN.amount} requests in a minute; slow down")


def _caller(
    request: Request,
    controller: TheController,
    token: Annotated[str, Depends(_bearer)],
    person: Annotated[
        str | None,
        Header(alias=PERSON_HEADER, description="Who acts, percent-encoded; for workspace writes."),
    ] = None,
    _: Annotated[
        str | None,
        Header(alias="Idempotency-Key", description="A repeated write gets the first reply."),
    ] = None,
) -> Caller:
    with controller.read() as db:
        caller = identify(db, token, person and unquote(person), request.method != "GET")
    _count_request(request, caller.token_id)
    return caller


Anyone = Annotated[Caller, Depends(_caller)]


async def _operator(caller: Anyone) -> Caller:
    if not caller.is_operator:
        raise Forbidden("only an operator's token may do this")
    return caller


async def _observer(caller: Anyone) -> Caller:
    if caller.customer_id is not None:
        raise Forbidden("this is about the whole fleet; a customer's token may not see it")
    return caller


def _machine(
    request: Request, controller: TheController, ticket: Annotated[str, Depends(_bearer)]
) -> Machine:
    with controller.read() as db:
        machine = db.scalar(select(Machine).where(Machine.ticket_digest == digest(ticket)))
    if machine is None or machine.revoked:
        raise Unauthenticated("this machine's ticket is no longer valid")
    _count_request(request, machine.id)
    return machine


Operator = Annotated[Caller, Depends(_operator)]
# An operator, or a read-only token that is not tied to a customer.
Observer = Annotated[Caller, Depends(_observer)]
CallingMachine = Annotated[Machine, Depends(_machine)]


def api_router(tag: str) -> APIRouter:
    """Under /v1, for holders of a token. A read-only token may only GET."""
    return APIRouter(
        prefix="/v1",
        tags=[tag],
        dependencies=[Depends(_caller)],
        route_class=_BoundedRoute,
        responses={"4XX": {"model": Problem}, "5XX": {"model": Problem}},
    )


def machine_router() -> APIRouter:
    """Under /machine, for machines, with the ticket that their link gave them."""
    return APIRouter(
        prefix="/machine",
        dependencies=[Depends(_machine)],
        route_class=_BoundedRoute,
        include_in_schema=False,
    )


def open_router() -> APIRouter:
    """For routes that prove their caller in a way of their own, such as a signed webhook."""
    return APIRouter(route_class=_BoundedRoute, include_in_schema=False)
