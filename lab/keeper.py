"""The one process of a lab that lives outside it, and tidies up after it.

Everything else runs in private process, mount, network and cgroup namespaces, which the kernel
removes however the supervisor ends. Only cgroups and files outlive them, and the keeper removes
those. If the keeper is killed the lab dies with it, and the next `up` or `down` does the tidying.

    python -m lab.keeper HOME [LIFELINE_FD]
"""

import os
import select
import shutil
import signal
import subprocess
import sys
from pathlib import Path

from lab import cgroups
from lab.layout import LabFolder

# The shell is the namespace's first process, because it collects orphans.
_NAMESPACES = (
    *("unshare", "--cgroup", "--net", "--mount", "--uts", "--ipc"),
    *("--pid", "--mount-proc", "--kill-child", "sh", "-c", '"$@"; exit', "sh"),
)


def remove_cgroup(folder: LabFolder) -> None:
    if folder.cgroup_record.exists():
        cgroup = Path(folder.cgroup_record.read_text())
        if cgroup.name == folder.cgroup_name:
            cgroups.destroy(cgroup)


def keep(folder: LabFolder, lifeline: int | None) -> None:
    """Run the lab until it ends, SIGTERM comes, or the other end of `lifeline` closes."""
    signalled, on_signal = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.set_wakeup_fd(on_signal)
    signal.signal(signal.SIGTERM, lambda *_: None)
    cgroup = cgroups.own_cgroup() / folder.cgroup_name
    folder.cgroup_record.write_text(str(cgroup))
    cgroup.mkdir(exist_ok=True)
    try:
        supervisor = subprocess.Popen(
            [
                *("setpriv", "--pdeathsig", "KILL"),
                *cgroups.joining(cgroup),
                *_NAMESPACES,
                *(sys.executable, "-P", "-m", "lab.supervisor", folder.home),
            ]
        )
        ends = [signalled, os.pidfd_open(supervisor.pid)]
        ended, _, _ = select.select(ends if lifeline is None else [*ends, lifeline], [], [])
        supervisor.kill()
        supervisor.wait()
    finally:
        cgroups.destroy(cgroup)
    # A lab that ended by itself keeps its logs.
    if lifeline in ended:
        shutil.rmtree(folder.path, ignore_errors=True)


if __name__ == "__main__":
    keep(LabFolder(Path(sys.argv[1])), int(sys.argv[2]) if sys.argv[2:] else None)
