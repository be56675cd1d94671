"""The tools that add, remove and list local tool servers."""

import asyncio
from typing import Annotated

from pydantic import BaseModel, Field, ValidationError

from agent_host import account, units
from agent_host.callers import Caller
from agent_host.host import Folded, Host, NoArguments, Part, Tool
from agent_host.tool_servers.rules import check_settings, choose_tools, server_from
from core.errors import Refusal
from core.link.work import AddToolServer, ListToolServers, RemoveToolServer, ToolServer

PROBE_UNIT = "fleet-tool-probe"
PROBE_TIMEOUT_S = 60

Word = Annotated[str, Field(max_length=2000)]


class Named(BaseModel):
    name: Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9_-]{0,31}$"), Folded]


class NewServer(Named):
    target: list[Word] = Field(
        min_length=1,
        max_length=50,
        description="A command that speaks MCP on stdio, or one http://127.0.0.1 address.",
    )
    env: list[Word] = Field(default=[], max_length=30, description="NAME=VALUE; never a secret.")
    tools: list[Word] = Field(default=[], max_length=100, description="Offer only these tools.")


class Listing(BaseModel):
    tools: list[str]


async def list_tools(server: ToolServer) -> list[str]:
    finished = await units.run_as_employee(
        PROBE_UNIT,
        account.hermes_command("probe"),
        PROBE_TIMEOUT_S,
        stdin=server.model_dump_json().encode(),
    )
    try:
        return Listing.model_validate_json(finished.output).tools
    except ValidationError as error:
        reason = finished.errors.strip()[-300:] or f"no answer in {PROBE_TIMEOUT_S} s"
        raise Refusal(f"it did not list its tools: {reason}") from error


async def start(host: Host) -> None:
    probing = asyncio.Lock()

    async def add(new: NewServer, _: Caller) -> str:
        server, problem = server_from(new.name, new.target, new.env), ""
        try:
            check_settings(server)
            async with probing:
                # Its turn may come long after it was asked for.
                host.require_active()
                server.tools = choose_tools(await list_tools(server), new.tools)
        except Refusal as refusal:
            problem = str(refusal)
        await host.link.call(AddToolServer(server=server, problem=problem))
        return f"From your next session, {new.name} offers: {', '.join(server.tools)}"

    async def remove(named: Named, _: Caller) -> str:
        await host.link.call(RemoveToolServer(name=named.name))
        return f"{named.name} is removed."

    async def describe(_: NoArguments, __: Caller) -> str:
        servers = (await host.link.call(ListToolServers())).servers
        lines = (f"{server.name}\t{', '.join(server.tools)}" for server in servers)
        return "\n".join(lines) or "You have added no tool server."

    adding = "Add an MCP server on this computer. Its tools are offered from your next session."
    for tool in (
        Tool("tool_add", adding, NewServer, add, "tool-servers"),
        Tool("tool_remove", "Remove one of your tool servers.", Named, remove),
        Tool("tool_list", "List your tool servers.", NoArguments, describe),
    ):
        host.add_tool(tool)
    host.stop_when_inactive(PROBE_UNIT)


part = Part(start)
