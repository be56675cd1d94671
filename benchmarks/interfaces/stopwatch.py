"""Times each route inside the controller, whoever calls it. Only successes count."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from unittest import mock

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from fleet.app import create_app
from fleet.controller import Controller


@contextmanager
def timing_routes() -> Iterator[dict[str, list[float]]]:
    """Milliseconds to the start of the reply, for controllers that are started in the block."""
    times_ms: dict[str, list[float]] = defaultdict(list)

    def create_timed_app(controller: Controller) -> ASGIApp:
        app = create_app(controller)

        async def timed(scope: Scope, receive: Receive, send: Send) -> None:
            started = time.monotonic()

            async def watch(message: Message) -> None:
                if message["type"] == "http.response.start" and message["status"] < 300:
                    route = f"{scope['method']} {scope['route'].path}"
                    times_ms[route].append(1000 * (time.monotonic() - started))
                await send(message)

            await app(scope, receive, watch)

        return timed

    with mock.patch("fleet.serve.create_app", create_timed_app):
        yield times_ms
