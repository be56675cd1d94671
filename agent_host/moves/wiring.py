import asyncio
import os

from agent_host import units
from agent_host.account import HOME
from agent_host.host import Host, Part
from agent_host.moves.courier import Courier
from core.errors import Refusal
from core.link.bootstrap import MachineKind
from core.link.messages import Done
from core.link.moves import CheckHealth, FlushDisk

HEALTH_TIMEOUT_S = 20


async def _check_health(_: CheckHealth) -> Done:
    """Do what a session must be able to: run in a unit, as the employee, and write in its home."""
    script = 'probe=$(mktemp -p "$HOME") && echo written >"$probe" && rm "$probe"'
    tried = await units.run_as_employee("health-check", ["sh", "-c", script], HEALTH_TIMEOUT_S)
    if tried.status:
        raise Refusal(f"the employee cannot work on the new computer: {tried.errors[:200].strip()}")
    return Done()


async def _flush(_: FlushDisk) -> Done:
    await asyncio.to_thread(os.sync)
    return Done()


async def start(host: Host) -> None:
    Courier(host.link, HOME, host.state_dir, lambda: host.active).listen()
    host.link.on_call(CheckHealth, _check_health)
    host.link.on_call(FlushDisk, _flush)


part = Part(start, kinds=(MachineKind.COMPUTER, MachineKind.HELPER))
