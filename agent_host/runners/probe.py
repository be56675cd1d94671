# mypy: disable-error-code="import-not-found"
"""Prints the names of an MCP server's tools. It runs in Hermes's environment, with its client."""

import asyncio
import json
import sys
from typing import Any

from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

MAX_PAGES = 20


async def tool_names(server: dict[str, Any]) -> list[str]:
    if server["url"]:
        transport = streamable_http_client(server["url"])
    else:
        program, *arguments = server["command"]
        transport = stdio_client(
            StdioServerParameters(command=program, args=arguments, env=server["env"])
        )
    names: list[str] = []
    cursor = None
    async with transport as streams, ClientSession(*streams[:2]) as session:
        await session.initialize()
        for _ in range(MAX_PAGES):
            page = await session.list_tools(cursor)
            names += [tool.name for tool in page.tools]
            if not (cursor := page.nextCursor):
                break
    return names


def first_cause(error: BaseException) -> BaseException:
    return first_cause(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


if __name__ == "__main__":
    try:
        print(json.dumps({"tools": asyncio.run(tool_names(json.load(sys.stdin)))}))
    except Exception as error:
        sys.exit(str(first_cause(error)))
