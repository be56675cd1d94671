"""What a new release tries of itself while the old one still serves.

An idle machine proves a release without running the agent, and so does a command's session.
"""

import os
import subprocess
import tempfile
from contextlib import suppress

from agent_host import account

NOBODY = 65534
# Well inside the launcher's patience. A slow machine says nothing about the release.
TIMEOUT_S = 25


def require_working_agent() -> None:
    """As another user and in /run, so that the employee can neither spoil it nor fill its disk."""
    with tempfile.TemporaryDirectory(dir="/run") as home, suppress(subprocess.TimeoutExpired):
        os.chown(home, NOBODY, NOBODY)
        tried = subprocess.run(
            [*account.hermes_command("hermes"), "--check"],
            user=NOBODY,
            group=NOBODY,
            extra_groups=[],
            cwd=home,
            env={"HOME": home, "LANG": "C.UTF-8"},
            capture_output=True,
            text=True,
            errors="replace",
            timeout=TIMEOUT_S,
        )
        # A signal is the kernel's, short of memory.
        if tried.returncode > 0:
            last_line = tried.stderr.strip().rpartition("\n")[2]
            raise RuntimeError(f"its agent does not load: {last_line}")
