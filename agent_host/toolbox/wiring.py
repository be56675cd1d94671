"""Serves the employee's tools at /mcp."""

from functools import partial

from agent_host.host import Host, Part
from agent_host.toolbox import mcp
from agent_host.toolbox.catalogue import Catalogue
from core.link.work import Duty


async def start(host: Host) -> None:
    catalogue = Catalogue(host)
    host.link.on_section(Duty, catalogue.on_duty)
    host.add_route("POST", "/mcp", partial(mcp.answer, catalogue))


part = Part(start)
