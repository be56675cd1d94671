"""What the daemon gives each of its parts."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from aiohttp import web
from pydantic import BaseModel, BeforeValidator

from agent_host import units
from agent_host.callers import Caller, identify, socket_owner
from agent_host.gate import Gate
from core.errors import Refusal
from core.link.bootstrap import Bootstrap, MachineKind
from core.link.client import Link
from core.link.machine import Assignment
from updater.supervision import Supervisor

Route = Callable[[web.Request, Caller], Awaitable[web.StreamResponse]]

log = logging.getLogger(__name__)


def _fold(typed: object) -> object:
    return typed.strip().lower() if isinstance(typed, str) else typed


# For a name in a tool's arguments, which may be typed with capitals.
Folded = BeforeValidator(_fold)


class NoArguments(BaseModel):
    pass


@dataclass(frozen=True)
class Tool:
    """A tool for the employee, served over MCP and as a command.

    `service_add` is also `employee service add`, with the required fields of `arguments` given by
    position and the others as options. `run` returns text for the employee, or raises Refusal.
    """

    name: str
    description: str
    arguments: type[BaseModel]
    run: Callable[[Any, Caller], Awaitable[str]]
    group: str | None = None


@dataclass
class Host:
    link: Link
    bootstrap: Bootstrap
    state_dir: Path  # Root's alone.
    supervisor: Supervisor
    # None until this run of the daemon has heard it from the controller.
    assignment: Assignment | None = None
    sessions: Gate = field(default_factory=Gate)
    apt_lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    tools: dict[str, Tool] = field(default_factory=dict)
    app: web.Application = field(default_factory=web.Application)
    _listeners: list[Callable[[Assignment], Awaitable[None]]] = field(default_factory=list)
    _tasks: set[asyncio.Task[None]] = field(default_factory=set)

    @property
    def active(self) -> bool:
        return self.assignment is not None and self.assignment.active

    def require_active(self) -> Assignment:
        if self.assignment is None or not self.assignment.active:
            raise Refusal("the employee is not active on this computer")
        return self.assignment

    def on_assignment(self, listener: Callable[[Assignment], Awaitable[None]]) -> None:
        self._listeners.append(listener)

    async def assign(self, assignment: Assignment) -> None:
        self.assignment = assignment
        for listener in self._listeners:
            await listener(assignment)

    def stop_when_inactive(self, units_pattern: str) -> None:
        async def follow(assignment: Assignment) -> None:
            if not assignment.active:
                self.spawn(units.stop(units_pattern))

        self.on_assignment(follow)

    def add_tool(self, tool: Tool) -> None:
        self.tools[tool.name] = tool

    def add_route(self, method: str, path: str, route: Route) -> None:
        """Serve `route` on loopback while the employee is active. A Refusal becomes a 403."""

        async def handle(request: web.Request) -> web.StreamResponse:
            try:
                caller = self._caller(request)
                self.require_active()
                return await route(request, caller)
            except Refusal as refusal:
                return web.Response(status=403, text=f"{refusal}\n")

        self.app.router.add_route(method, path, handle)

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Run `work` in the background. Its failure is logged, and stops nothing else."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._forget)
        return task

    def _forget(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log.error("background work failed", exc_info=error)

    def _caller(self, request: web.Request) -> Caller:
        # A page open in the employee's browser can also reach loopback.
        if "Origin" in request.headers or "Sec-Fetch-Site" in request.headers:
            raise Refusal("the daemon does not serve web pages")
        peer, own = request.get_extra_info("peername"), request.get_extra_info("sockname")
        owner = socket_owner(peer, own) if peer else None
        if owner is None:
            raise Refusal("the caller has gone")
        return identify(owner, self.sessions.running)


@dataclass(frozen=True)
class Part:
    """`start` registers handlers, tools and routes, and spawns tasks, before the link opens."""

    start: Callable[[Host], Awaitable[None]]
    kinds: tuple[MachineKind, ...] = (MachineKind.COMPUTER,)
