"""Transient systemd units: the one place where programs of the employee's choosing run.

A unit's cgroup ends every process that it started. Transient units are gone after a boot, so
nothing of the employee's starts by itself on a machine made from this one's disk.
"""

import asyncio
import os
from asyncio.subprocess import DEVNULL, PIPE, Process
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from agent_host import account

SLICE = "employee.slice"
SERVICE_PREFIX = "fleet-service-"
WATCHER_PREFIX = "fleet-watcher-"
DRAIN_S = 3
AS_EMPLOYEE = (
    f"User={account.USER}",
    f"Slice={SLICE}",
    f"WorkingDirectory=-{account.HOME}",
    "NoNewPrivileges=yes",
    # The main process is asked to stop; whatever is left when it has gone is killed.
    "KillMode=mixed",
    "TimeoutStopSec=5",
    "OOMPolicy=continue",
    "IgnoreSIGPIPE=no",
    # The desktop and the browser of the full image.
    "EnvironmentFile=/etc/environment",
    *(f"Environment={name}={value}" for name, value in account.ENVIRONMENT.items()),
)


@dataclass(frozen=True)
class Finished:
    status: int
    output: str
    errors: str


def cgroup_of(unit: str) -> str:
    return f"{SLICE}/{unit}.service"


def unit_command(
    unit: str, command: Sequence[str], properties: Sequence[str], *, attached: bool = True
) -> list[str]:
    """Attached, the command line shares the unit's stdio and lasts as long as the unit."""
    return [
        "systemd-run",
        "--quiet",
        "--collect",
        f"--unit={unit}.service",
        f"--description={unit}",
        *(("--pipe", "--wait") if attached else ()),
        *(f"--property={setting}" for setting in properties),
        "--",
        # systemd would put its own variables in the place of `$name`.
        *(word.replace("$", "$$") for word in command),
    ]


async def run(command: Sequence[str], stdin: bytes = b"", keep_bytes: int = 1 << 20) -> Finished:
    process = await asyncio.create_subprocess_exec(
        *command, stdin=PIPE if stdin else DEVNULL, stdout=PIPE, stderr=PIPE
    )
    return await finish(process, stdin, keep_bytes)


async def finish(process: Process, stdin: bytes, keep_bytes: int) -> Finished:
    """Wait for the process, and keep only the beginning of what it writes."""
    assert process.stdout is not None
    assert process.stderr is not None
    if process.stdin:
        process.stdin.write(stdin)
        process.stdin.close()
    try:
        output, errors = (read_beginning(s, keep_bytes) for s in (process.stdout, process.stderr))
        return Finished(*await asyncio.gather(wait(process), output, errors))
    finally:
        with suppress(ProcessLookupError):
            process.kill()


async def wait(process: Process) -> int:
    """`Process.wait` also waits for the pipes, which a declared service may have been handed."""
    loop, exited = asyncio.get_running_loop(), asyncio.Event()
    with suppress(ProcessLookupError):
        handle = os.pidfd_open(process.pid)
        loop.add_reader(handle, exited.set)
        try:
            await exited.wait()
        finally:
            loop.remove_reader(handle)
            os.close(handle)
    loop.call_later(DRAIN_S, process._transport.close)  # type: ignore[attr-defined]
    return await process.wait()


async def read_beginning(stream: asyncio.StreamReader, keep_bytes: int) -> str:
    kept = bytearray()
    while chunk := await stream.read(1 << 16):
        kept += chunk[: keep_bytes - len(kept)]
    return kept.decode(errors="replace")


async def run_as_employee(
    unit: str, command: Sequence[str], timeout_s: int, stdin: bytes = b""
) -> Finished:
    properties = [*AS_EMPLOYEE, f"RuntimeMaxSec={timeout_s}"]
    return await run(unit_command(unit, command, properties), stdin)


async def stop(pattern: str) -> None:
    """Returns once every process of the matching units is gone."""
    await run(["systemctl", "stop", f"{pattern}.service"])


async def any_in_background() -> bool:
    """Whether a service or a watcher runs, or is about to be restarted."""
    patterns = (f"{SERVICE_PREFIX}*", f"{WATCHER_PREFIX}*")
    return bool((await run(["systemctl", "list-units", "--no-legend", *patterns])).output)
