"""The daemon's loopback server, which any program of the employee's can reach."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing

from aiohttp import web

from agent_host import address

# Out of descriptors, the daemon could not stop a session; out of time, it would pass for hung.
MAX_CONNECTIONS = 256
READ_BUFFER_BYTES = 1024 * 1024


class _TurnedAway(asyncio.Protocol):
    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        transport.close()


@asynccontextmanager
async def listening(app: web.Application, port: int = address.PORT) -> AsyncIterator[int]:
    """Serve `app` until the block ends, and yield the port."""
    runner = web.AppRunner(
        app,
        access_log=None,
        auto_decompress=False,
        read_bufsize=READ_BUFFER_BYTES,
        shutdown_timeout=0.1,
    )
    await runner.setup()
    server = runner.server
    assert server is not None

    def accept() -> asyncio.Protocol:
        return server() if len(server.connections) < MAX_CONNECTIONS else _TurnedAway()

    loop = asyncio.get_running_loop()
    try:
        with closing(await loop.create_server(accept, address.HOST, port)) as listener:
            yield listener.sockets[0].getsockname()[1]
    finally:
        await runner.cleanup()
