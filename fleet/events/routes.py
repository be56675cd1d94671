"""Reading events: by the page, or as a stream."""

from collections import Counter
from collections.abc import AsyncIterator
from typing import Annotated, Any

from fastapi import Depends, Header, Query
from pydantic import BaseModel
from sse_starlette import EventSourceResponse, ServerSentEvent

from core.errors import Refusal
from fleet.access.caller import Caller
from fleet.access.tables import Token
from fleet.controller import Controller
from fleet.customers.lookup import find_customer
from fleet.employees.lookup import find_employee
from fleet.errors import TooFast, Unauthenticated
from fleet.events.feed import (
    MAX_CURSOR,
    Page,
    Selection,
    newest_cursor,
    read_page,
    require_kept,
)
from fleet.events.publish import Event, topic_of
from fleet.routing import Anyone, TheController, api_router

MAX_PAGE = 1000
MAX_WAIT_S = 50
STREAMS_A_TOKEN = 20

router = api_router("events")
_open_streams: Counter[str] = Counter()

After = Annotated[int | None, Query(ge=0, le=MAX_CURSOR, description="0 is the oldest kept.")]


class EventType(BaseModel):
    name: str
    description: str
    data_schema: dict[str, Any]


def event_types() -> dict[str, type[Event]]:
    return {kind.TYPE: kind for kind in Event.__subclasses__()}


def _selection(
    controller: TheController,
    caller: Anyone,
    customer: str | None = None,
    employee: str | None = None,
    types: Annotated[list[str] | None, Query(alias="type", max_length=50)] = None,
) -> Selection:
    wanted = [name.strip().lower() for name in types or []]
    if unknown := set(wanted) - set(event_types()):
        known = ", ".join(sorted(event_types()))
        raise Refusal(f"there is no event type {min(unknown)[:60]!r}; choose from {known}")
    with controller.read() as db:
        customer_id = find_customer(db, caller, customer).id if customer else caller.customer_id
        employee_id = find_employee(db, caller, employee).id if employee else None
    return Selection(customer_id, employee_id, wanted, caller.only_chat)


Selected = Annotated[Selection, Depends(_selection)]


@router.get("/events/types")
def list_event_types() -> list[EventType]:
    return [
        EventType(name=name, description=kind.__doc__ or "", data_schema=kind.model_json_schema())
        for name, kind in sorted(event_types().items())
    ]


@router.get("/events")
async def list_events(
    controller: TheController,
    caller: Anyone,
    selection: Selected,
    after: After = None,
    limit: Annotated[int, Query(ge=1, le=MAX_PAGE)] = 100,
    wait_s: Annotated[float, Query(ge=0, le=MAX_WAIT_S, description="For a first event.")] = 0,
) -> Page:
    """The events after a cursor, oldest first. Without a cursor, the newest."""
    return await _await_page(controller, caller, selection, after, limit, wait_s)


def _stream_start(
    controller: TheController,
    selection: Selected,
    after: After = None,
    last_event_id: Annotated[int | None, Header(ge=0, le=MAX_CURSOR)] = None,
) -> int:
    # A client that reconnects by itself repeats its first URL, so the header is the newer word.
    cursor = after if last_event_id is None else last_event_id
    with controller.read() as db:
        if cursor is None:
            return newest_cursor(db)
        require_kept(db, selection.customer_id, cursor)
    return cursor


@router.get("/events/stream", response_class=EventSourceResponse, status_code=200)
async def stream_events(
    controller: TheController,
    caller: Anyone,
    selection: Selected,
    start: Annotated[int, Depends(_stream_start)],
) -> EventSourceResponse:
    """Server-sent events, from a cursor or from now."""
    if _open_streams[caller.token_id] >= STREAMS_A_TOKEN:
        raise TooFast(f"this token already has {STREAMS_A_TOKEN} streams open; close one")

    async def events() -> AsyncIterator[ServerSentEvent]:
        _open_streams[caller.token_id] += 1
        cursor = start
        try:
            while True:
                # An id alone moves the client's place without showing it an event.
                yield ServerSentEvent(id=str(cursor))
                page = await _await_page(
                    controller, caller, selection, cursor, MAX_PAGE, MAX_WAIT_S
                )
                for event in page.events:
                    yield ServerSentEvent(event.model_dump_json(), id=str(event.cursor))
                cursor = page.cursor
        except Refusal:
            return  # The client is told why when it reconnects.
        finally:
            _open_streams[caller.token_id] -= 1

    return EventSourceResponse(events(), send_timeout=60)


async def _await_page(
    controller: Controller,
    caller: Caller,
    selection: Selection,
    after: int | None,
    limit: int,
    wait_s: float,
) -> Page:
    page = Page(events=[], cursor=0)

    def look() -> bool:
        nonlocal page, after
        with controller.read() as db:
            token = db.get(Token, caller.token_id)
            if token is None or token.revoked_at or token.expires_at <= db.now:
                raise Unauthenticated("this token is no longer valid")
            require_kept(db, selection.customer_id, after or 0)
            page = read_page(db, selection, after, limit)
        after = page.cursor
        return bool(page.events)

    await controller.topics.wait_async(topic_of(selection.customer_id), look, wait_s)
    return page
