"""Starts the daemon: finds its parts, serves loopback and holds the link."""

import asyncio
import logging
from importlib import import_module
from pathlib import Path

from agent_host.host import Host, Part
from agent_host.listening import listening
from agent_host.updates.check import require_working_agent
from core.link.bootstrap import BOOTSTRAP_FILE, Bootstrap
from core.link.client import Link
from core.link.machine import Assignment
from updater.supervision import Supervisor

STATE_DIR = Path("/var/lib/fleet/daemon")


def find_parts() -> list[Part]:
    wirings = sorted(Path(__file__).parent.glob("*/wiring.py"))
    return [import_module(f"agent_host.{wiring.parent.name}.wiring").part for wiring in wirings]


async def serve(bootstrap: Bootstrap, parts: list[Part], supervisor: Supervisor) -> None:
    STATE_DIR.mkdir(mode=0o700, parents=True, exist_ok=True)
    link = Link(bootstrap, STATE_DIR, version=supervisor.version)
    host = Host(link, bootstrap, STATE_DIR, supervisor)
    link.on_section(Assignment, host.assign)
    for part in parts:
        await part.start(host)
    async with listening(host.app):
        await asyncio.gather(link.run(), supervisor.run())


def main() -> None:
    logging.basicConfig(level=logging.INFO, format="%(levelname)s %(name)s: %(message)s")
    bootstrap = Bootstrap.model_validate_json(BOOTSTRAP_FILE.read_bytes())
    parts = [part for part in find_parts() if bootstrap.kind in part.kinds]
    supervisor = Supervisor.from_environment()
    if supervisor.is_successor:
        require_working_agent()
    supervisor.take_over()
    # SIGTERM is left to end the process at once: a stop takes the same path as a crash.
    asyncio.run(serve(bootstrap, parts, supervisor))


if __name__ == "__main__":
    main()
