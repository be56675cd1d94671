"""Serves a stand-in on a free loopback port, in a thread, for tests and benchmarks."""

import asyncio
import socket
import threading
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import uvicorn

from lab.services import AsgiApp

BACKLOG = 2048

ResultT = TypeVar("ResultT")


@dataclass(frozen=True)
class Loopback:
    url: str
    loop: asyncio.AbstractEventLoop

    def run(self, work: Coroutine[Any, Any, ResultT], timeout_s: float = 60) -> ResultT:
        """Run a coroutine on the stand-in's own event loop."""
        return asyncio.run_coroutine_threadsafe(work, self.loop).result(timeout_s)


class _Server(uvicorn.Server):
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Nothing is worth a graceful wait: the runner cancels what is left."""
        for listener in self.servers:
            listener.close()
        for connection in list(self.server_state.connections):
            connection.transport.abort()
        await asyncio.sleep(0)


@contextmanager
def serve_on_loopback(app: AsgiApp, certificate: Path | None = None) -> Iterator[Loopback]:
    """With a certificate (one PEM file that also holds its key) it speaks HTTPS."""
    config = uvicorn.Config(
        app,
        interface="asgi3",
        lifespan="off",
        ws="none",
        log_config=None,
        timeout_keep_alive=3600,
        ssl_certfile=certificate,
    )
    config.load()  # Here, so that a bad certificate fails the caller and not only the thread.
    server = _Server(config)
    runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
    loop = runner.get_loop()

    def serve(listener: socket.socket) -> None:
        with runner:
            runner.run(server.serve([listener]))

    with socket.create_server(("127.0.0.1", 0), backlog=BACKLOG) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        url = f"{'https' if certificate else 'http'}://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=serve, args=[listener], daemon=True)
        thread.start()
        try:
            yield Loopback(url, loop)
        finally:
            server.should_exit = True
            thread.join()
