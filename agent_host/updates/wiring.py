"""Joins the update agent to the daemon's sessions."""

import shutil
from dataclasses import replace

from agent_host import units
from agent_host.gate import Ending
from agent_host.host import Host, Part
from agent_host.updates.blame import Evidence, weigh
from updater.agent import UpdateAgent


async def start(host: Host) -> None:
    agent = UpdateAgent(
        host.link, host.bootstrap, host.supervisor, host.sessions.gap, host.apt_lock
    )

    async def session_ended(ending: Ending) -> None:
        if ending.chat:
            await agent.chat_ended()
        # A service shares the runner's user, and may have spoilt its files.
        if ending.crashed and await units.any_in_background():
            ending = replace(ending, employee_acted=True)
        match weigh(ending, shutil.disk_usage(host.state_dir).free):
            case Evidence.WORKS:
                await agent.session_worked()
            case Evidence.BROKEN:
                await agent.session_crashed(f"crashed in its first session ({ending.session_id})")
            case Evidence.DOUBTFUL:
                await agent.session_doubted(ending.session_id)

    host.sessions.on_end(session_ended)
    host.spawn(agent.run())


part = Part(start)
