"""What the end of a session says about a release on trial."""

from enum import Enum, auto

from agent_host.gate import Ending
from core.link.work import Outcome

# With less than this free, the employee's own files may be why a runner cannot start.
CRAMPED_DISK_BYTES = 64 * 1024 * 1024


class Evidence(Enum):
    WORKS = auto()
    BROKEN = auto()
    DOUBTFUL = auto()
    NONE = auto()


def weigh(ending: Ending, free_disk_bytes: int) -> Evidence:
    if ending.outcome in (Outcome.COMPLETED, Outcome.OUT_OF_STEPS):
        return Evidence.WORKS
    if ending.outcome is not Outcome.FAILED:
        return Evidence.NONE
    # The runner is the employee's own process: it can kill it, or pull the ground from under it.
    if ending.crashed and not ending.employee_acted and free_disk_bytes >= CRAMPED_DISK_BYTES:
        return Evidence.BROKEN
    return Evidence.DOUBTFUL
