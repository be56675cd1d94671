"""Named network namespaces. The names exist only inside the lab; None is its internet."""

import asyncio
import ctypes
import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from images.programs import run

Result = TypeVar("Result")

_CLONE_NEWNET = 0x40000000
_libc = ctypes.CDLL(None, use_errno=True)

# Strict reverse-path filtering is the source check.
_ROUTER_SETTINGS = {
    "ipv4/ip_forward": 1,
    "ipv4/conf/all/rp_filter": 1,
    "ipv4/conf/default/rp_filter": 1,
    "ipv4/conf/all/send_redirects": 0,
    "ipv4/conf/default/send_redirects": 0,
}


def namespace_path(name: str) -> Path:
    return Path("/run/netns") / name


async def ip(namespace: str | None, commands: Iterable[str]) -> None:
    if script := "".join(f"{command}\n" for command in commands):
        where = ("-netns", namespace) if namespace else ()
        await asyncio.to_thread(run, "ip", *where, "-batch", "-", stdin=script)


def inside(namespace: str | None, function: Callable[[], Result]) -> Result:
    """Call a quick function in the namespace. Sockets that it makes stay there."""
    if namespace is None:
        return function()

    def enter_and_call() -> Result:
        with namespace_path(namespace).open() as handle:
            if _libc.setns(handle.fileno(), _CLONE_NEWNET):
                raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        return function()

    # The thread is thrown away, and its namespace with it.
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(enter_and_call).result()


def become_router() -> None:
    for name, value in _ROUTER_SETTINGS.items():
        Path("/proc/sys/net", name).write_text(str(value))
