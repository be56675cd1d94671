"""Keeps the declared services running while the employee is active, and at no other time."""

import asyncio
from typing import Annotated

from pydantic import BaseModel, Field

from agent_host import units
from agent_host.callers import Caller
from agent_host.declared import Declared
from agent_host.host import Folded, Host, NoArguments, Part, Tool
from agent_host.units import SERVICE_PREFIX
from core.errors import Refusal
from core.link.machine import Assignment

MAX_SERVICES = 10
PROPERTIES = (
    *units.AS_EMPLOYEE,
    "KillMode=control-group",
    "Restart=always",
    "RestartSec=3",
    "StartLimitIntervalSec=0",
)

Name = Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9_-]{0,39}$"), Folded]
Word = Annotated[str, Field(max_length=8000, pattern=r"^[^\x00]*$")]
Command = Annotated[list[Word], Field(min_length=1, max_length=100)]


class Services(BaseModel):
    commands: dict[Name, Command] = Field(default={}, max_length=MAX_SERVICES)


class Named(BaseModel):
    name: Name


class Service(Named):
    command: Command = Field(description="A program and its arguments, or one line for the shell.")


def shell_command(command: list[str]) -> list[str]:
    """The employee's shell finds the program, so that root never looks at the path."""
    if len(command) == 1:
        return ["/bin/sh", "-c", command[0]]
    return ["/bin/sh", "-c", 'exec "$@"', "sh", *command]


class Steward:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._declared = Declared(host.state_dir, "services", Services)
        self._lock = asyncio.Lock()

    async def on_assignment(self, _: Assignment) -> None:
        self._host.spawn(self._follow_assignment())

    async def add(self, service: Service, _: Caller) -> str:
        async with self._lock:
            declared = self._declared.load()
            declared.commands[service.name] = service.command
            if len(declared.commands) > MAX_SERVICES:
                raise Refusal(f"you may declare {MAX_SERVICES} services; remove one first")
            self._declared.save(declared)
            await units.stop(SERVICE_PREFIX + service.name)
            if problem := await self._start(service.name, service.command):
                raise Refusal(f"{service.name} is declared, but did not start: {problem}")
        return f"{service.name} is started, and is restarted whenever it exits."

    async def restart(self, named: Named, caller: Caller) -> str:
        return await self.add(Service(name=named.name, command=self._command(named)), caller)

    async def remove(self, named: Named, _: Caller) -> str:
        async with self._lock:
            self._command(named)
            await units.stop(SERVICE_PREFIX + named.name)
            declared = self._declared.load()
            del declared.commands[named.name]
            self._declared.save(declared)
        return f"{named.name} is stopped and removed."

    async def describe(self, _: NoArguments, __: Caller) -> str:
        lines = []
        for name, command in self._declared.load().commands.items():
            shown = await units.run(["systemctl", "show", "-P", "SubState", SERVICE_PREFIX + name])
            lines.append(f"{name}\t{shown.output.strip()}\t{' '.join(command)}")
        return "\n".join(lines) or "No service is declared."

    async def logs(self, named: Named, _: Caller) -> str:
        self._command(named)
        unit = f"--unit={SERVICE_PREFIX}{named.name}.service"
        return (await units.run(["journalctl", unit, "--lines=100", "--output=cat"])).output

    def _command(self, named: Named) -> list[str]:
        if command := self._declared.load().commands.get(named.name):
            return command
        raise Refusal(f"no service is named {named.name}; see `employee service list`")

    async def _follow_assignment(self) -> None:
        async with self._lock:
            if not self._host.active:
                await units.stop(f"{SERVICE_PREFIX}*")
                return
            # systemd refuses to start a unit that has lasted through the daemon's restart.
            for name, command in self._declared.load().commands.items():
                await self._start(name, command)

    async def _start(self, name: str, command: list[str]) -> str:
        self._host.require_active()
        start = units.unit_command(
            SERVICE_PREFIX + name, shell_command(command), PROPERTIES, attached=False
        )
        return (await units.run(start)).errors.strip()


async def start(host: Host) -> None:
    steward = Steward(host)
    host.on_assignment(steward.on_assignment)
    adding = "Keep a program running between sessions. It starts in your home, and has no model."
    for tool in (
        Tool("service_add", adding, Service, steward.add, "services"),
        Tool("service_restart", "Restart a service.", Named, steward.restart, "services"),
        Tool("service_remove", "Stop a service for good.", Named, steward.remove),
        Tool("service_list", "List your services.", NoArguments, steward.describe),
        Tool("service_logs", "Show a service's last 100 lines.", Named, steward.logs),
    ):
        host.add_tool(tool)


part = Part(start)
