"""The employee's user, and how root runs something as it."""

import asyncio
from pathlib import Path

USER = "employee"
UID = 1000
GID = 1000
HOME = Path("/home/employee")
RELEASE = Path(__file__).resolve().parent.parent
PYTHON = "/usr/bin/python3"
ENVIRONMENT = {
    "HOME": str(HOME),
    "USER": USER,
    "LANG": "C.UTF-8",
    "PATH": "/usr/local/bin:/usr/bin:/bin",
}


def module_command(module: str) -> list[str]:
    """Run one of this release's modules, deaf to the employee's Python settings and packages."""
    start = "import runpy, sys; sys.path.insert(0, sys.argv.pop(1)); "
    start += "runpy.run_module(sys.argv.pop(1), run_name='__main__', alter_sys=True)"
    return [PYTHON, "-I", "-S", "-c", start, str(RELEASE), module]


def hermes_command(runner: str, environment: Path = RELEASE / "hermes") -> list[str]:
    """Run a file of `runners` with Hermes's packages on the path, whose names clash with ours."""
    start = "import runpy, sys; sys.path.insert(0, sys.argv.pop(1)); "
    start += "runpy.run_path(sys.argv.pop(1), run_name='__main__')"
    script = RELEASE / "agent_host" / "runners" / f"{runner}.py"
    return [PYTHON, "-I", "-S", "-c", start, str(environment), str(script)]


async def spawn_as_employee(*command: str, stdin: int, stdout: int) -> asyncio.subprocess.Process:
    """For our own programs. The employee's belong in a unit, which ends all that they start."""
    return await asyncio.create_subprocess_exec(
        *command,
        stdin=stdin,
        stdout=stdout,
        stderr=asyncio.subprocess.PIPE,
        user=UID,
        group=GID,
        extra_groups=[],
        cwd="/",
        env=ENVIRONMENT,
    )
