"""A product with a real link and update agent. Files in its folder stand for its sessions."""

import asyncio
import sys
from contextlib import asynccontextmanager
from pathlib import Path

from core.link.bootstrap import Bootstrap
from core.link.client import Host, Link
from updater.agent import Timing, UpdateAgent
from updater.supervision import Supervisor
from updater.system import SystemUpdates

supervisor = Supervisor.from_environment()
root = supervisor.root
TIMING = Timing(download_s=2, download_tries=2, max_retry_delay_s=0.1)
NOTE_COMMAND = f"""
import os, sys
print(*sys.argv[1:], file=open('{root}/commands', 'a'), flush=True)
sys.exit(os.path.exists('{root}/no-mirror'))
"""


@asynccontextmanager
async def hold_sessions():
    while (root / "busy").exists():
        (root / "wanted-a-gap").touch()
        await asyncio.sleep(0.02)
    yield


async def end_sessions(agent):
    while True:
        await asyncio.sleep(0.02)
        for name, tell in [("chat", agent.chat_ended), ("worked", agent.session_worked)]:
            if (root / name).exists():
                await tell()
                (root / name).unlink()
        if (root / "doubted").exists():
            (root / "doubted").unlink()
            await agent.session_doubted("s1")
        if (root / "crashed").exists():
            (root / "crashed").unlink()
            await agent.session_crashed("crashed in its first session")


async def serve():
    bootstrap = Bootstrap.model_validate_json((root / "bootstrap.json").read_text())
    link = Link(bootstrap, root / "state", supervisor.version, Host("instance", "key"))
    system = SystemUpdates(prefix=[sys.executable, "-Sc", NOTE_COMMAND], check_s=0.2)
    agent = UpdateAgent(link, bootstrap, supervisor, hold_sessions, timing=TIMING, system=system)
    linking = [] if Path("flaw.txt").read_text() == "never links" else [link.run()]
    await asyncio.gather(supervisor.run(), agent.run(), end_sessions(agent), *linking)


supervisor.take_over()
asyncio.run(serve())
