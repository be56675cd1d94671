"""The controller's process: TLS for machines and the workspace, a Unix socket for operators."""

import asyncio
import gc
import logging
import os
import resource
import signal
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn

import filelock
import uvicorn
import uvloop
from anyio import to_thread

from core.errors import Refusal
from core.link.messages import MAX_FRAME_BYTES
from core.unix_socket import short_address
from fleet.app import create_app
from fleet.chores import running_chores
from fleet.controller import Controller
from fleet.operations.runner import running_operations
from fleet.store.lease import Lease
from fleet.store.schema import migrate
from fleet.tls import server_context

SOCKET_FILE = "api.sock"
# Routes that wait for a gateway hold a thread meanwhile.
ROUTE_THREADS = 200
# No more than can be greeted before they give up waiting. The kernel has the others try again.
BACKLOG = 512
# A thread gives up the interpreter at each query, and a busy one would keep it for 5 ms each time.
SWITCH_INTERVAL_S = 0.0005

log = logging.getLogger(__name__)


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # two servers share the process


def _listen(address: str) -> socket.socket:
    host, _, port = address.rpartition(":")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host.strip("[]"), int(port)), family=family, backlog=BACKLOG)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else error
        raise Refusal(f"cannot listen on {address}: {reason}; see `listen` in fleet.toml") from None


def _listen_locally(path: Path) -> socket.socket:
    path.unlink(missing_ok=True)
    listener = socket.socket(socket.AF_UNIX)
    with short_address(path) as address:
        listener.bind(address)
    listener.listen(BACKLOG)
    return listener


async def serve_api(controller: Controller, stop: asyncio.Event, public: socket.socket) -> None:
    to_thread.current_default_thread_limiter().total_tokens = ROUTE_THREADS
    # Accepted connections inherit it; without it a reply can wait 40 ms for an acknowledgement.
    public.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    app = create_app(controller)
    shared: dict[str, Any] = {
        "lifespan": "off",
        "log_config": None,
        "access_log": False,
        "server_header": False,
        "proxy_headers": False,
        "backlog": BACKLOG,
        "ws": "websockets-sansio",
        "ws_max_size": MAX_FRAME_BYTES,
        "ws_ping_interval": None,
        "ws_per_message_deflate": False,
        "timeout_graceful_shutdown": 1,
    }
    tls = server_context(controller.folder, controller.settings)
    servers = {
        _Server(uvicorn.Config(app, ssl_context_factory=lambda *_: tls, **shared)): public,
        _Server(uvicorn.Config(app, **shared)): _listen_locally(controller.folder / SOCKET_FILE),
    }
    async with asyncio.TaskGroup() as tasks:
        for server, listener in servers.items():
            tasks.create_task(server.serve([listener]))
        await stop.wait()
        for server in servers:
            server.should_exit = True


def _log_to_stderr() -> None:
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("fleet").setLevel(logging.INFO)


def serve(folder: Path) -> NoReturn:
    _log_to_stderr()
    sys.setswitchinterval(SWITCH_INTERVAL_S)
    # A full collection walks every link's objects, so it is made rare and spared the code's own.
    gc.set_threshold(20_000, 10, 50)
    os.umask(0o077)
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    controller = Controller(folder)
    lock = filelock.FileLock(controller.folder / "serve.lock")
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise Refusal(f"a controller is already serving {folder}") from None
    if controller.settings.database_url:
        # Until then nothing listens, which is how a load balancer finds the leader.
        lease = Lease(controller.database.engine, controller.folder)
        lease.acquire()
        controller.database.lease = lease
    try:
        _lead(controller)
    except BaseException:
        # Restarted, it would take its own seat again and again, and keep a sound standby out.
        _resign(controller)
        raise


def _resign(controller: Controller) -> None:
    if controller.database.lease:
        controller.database.lease.release()


def _lead(controller: Controller) -> NoReturn:
    migrate(controller.database.engine)
    controller.vault.derive("a wrong master key is better found now")
    public = _listen(controller.settings.listen)

    async def until_stopped() -> None:
        stop = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        await serve_api(controller, stop, public)

    chores = [chore for subject in controller.subjects for chore in subject.chores]
    with running_operations(controller), running_chores(controller, chores):
        log.info("serving %s on %s", controller.settings.url, controller.settings.listen)
        gc.freeze()
        uvloop.run(until_stopped())
        _resign(controller)
        # A step may be an hour into a wait. Stopping is the same as crashing: it resumes later.
        os._exit(0)
