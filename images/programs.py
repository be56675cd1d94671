"""Running the programs that build images and labs."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from core.errors import Refusal

# Whatever the program mounts or starts ends with it, even if we are killed.
CONTAINED = (
    *("setpriv", "--pdeathsig", "KILL"),
    *("unshare", "--mount", "--pid", "--mount-proc", "--kill-child"),
)
_LINES_SHOWN = 8


def run(
    *command: str | Path,
    stdin: str = "",
    cwd: Path | None = None,
    environment: Mapping[str, str] | None = None,
) -> str:
    """Return the program's output, or refuse with the end of it."""
    try:
        done = subprocess.run(
            command,
            input=stdin,
            cwd=cwd,
            env={**os.environ, **(environment or {})},
            capture_output=True,
            text=True,
            errors="replace",
        )
    except FileNotFoundError:
        raise Refusal(f"{command[0]} is not installed; run scripts/setup as root") from None
    if done.returncode:
        ending = "\n".join((done.stderr or done.stdout).strip().splitlines()[-_LINES_SHOWN:])
        raise Refusal(f"`{' '.join(map(str, command))[:200]}` failed: {ending}")
    return done.stdout
