"""The cgroups that hold a lab's processes, so that none can be lost."""

import contextlib
import os
import time
from pathlib import Path

import psutil

from core.errors import Refusal

_EMPTY_TIMEOUT_S = 30
_POLL_S = 0.01


def own_cgroup() -> Path:
    mounts = [m.mountpoint for m in psutil.disk_partitions(all=True) if m.fstype == "cgroup2"]
    if not mounts:
        raise Refusal("the lab needs cgroup v2, which is not mounted on this machine")
    return Path(mounts[0] + Path("/proc/self/cgroup").read_text().split("0::")[1].strip())


def joining(cgroup: Path) -> list[str]:
    """A command prefix: the rest of the command runs in this cgroup."""
    return ["sh", "-ec", 'echo $$ >"$0/cgroup.procs"; exec "$@"', str(cgroup)]


def members(cgroup: Path) -> list[int]:
    """The processes directly in a cgroup; none if it is gone."""
    try:
        return [int(pid) for pid in (cgroup / "cgroup.procs").read_text().split()]
    except FileNotFoundError:
        return []


def destroy(cgroup: Path) -> None:
    """Kill everything in and below a cgroup, and remove it."""
    with contextlib.suppress(FileNotFoundError):
        (cgroup / "cgroup.kill").write_text("1")
        await_event(cgroup, "populated 0")
        for folder, _, _ in os.walk(cgroup, topdown=False):
            os.rmdir(folder)


def await_event(cgroup: Path, event: str) -> None:
    deadline = time.monotonic() + _EMPTY_TIMEOUT_S
    while event not in (cgroup / "cgroup.events").read_text():
        if time.monotonic() > deadline:
            raise Refusal(f"the processes in {cgroup} do not respond; is a disk stuck?")
        time.sleep(_POLL_S)
