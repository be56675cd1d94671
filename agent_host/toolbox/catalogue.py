"""One list of tools, and one way to call them, whoever serves them."""

from contextlib import suppress
from typing import Any

from pydantic import ValidationError

from agent_host.callers import Caller
from agent_host.host import Host
from core.errors import Refusal, describe_invalid
from core.link.work import CallTool, Duty, ListTools, ToolResult, ToolSpec

LIST_TIMEOUT_S = 10
CALL_TIMEOUT_S = 300


class Catalogue:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._disabled: list[str] = []
        self._served: list[ToolSpec] = []

    async def on_duty(self, duty: Duty) -> None:
        self._disabled = duty.disabled_tool_groups

    async def list(self, caller: Caller) -> list[ToolSpec]:
        """While the controller is away its last list stands, since it may be back for the call."""
        with suppress(Refusal):
            question = ListTools(session_id=caller.session_id)
            self._served = (await self._host.link.call(question, LIST_TIMEOUT_S)).tools
        own = [
            ToolSpec(
                name=tool.name,
                description=tool.description,
                input_schema=tool.arguments.model_json_schema(),
            )
            for tool in self._host.tools.values()
            if tool.group not in self._disabled
        ]
        return own + [tool for tool in self._served if tool.name not in self._host.tools]

    async def call(self, name: str, arguments: dict[str, Any], caller: Caller) -> ToolResult:
        try:
            if (tool := self._host.tools.get(name)) is None:
                question = CallTool(session_id=caller.session_id, name=name, arguments=arguments)
                return await self._host.link.call(question, CALL_TIMEOUT_S)
            if tool.group in self._disabled:
                raise Refusal(f"the {tool.group} tools are switched off; ask your manager")
            parsed = tool.arguments.model_validate(arguments, extra="forbid")
            return ToolResult(text=await tool.run(parsed, caller))
        except ValidationError as error:
            return ToolResult(text=describe_invalid(error), is_error=True)
        except Refusal as refusal:
            return ToolResult(text=str(refusal), is_error=True)
        except OSError as error:
            return ToolResult(text=f"{name} failed: {error}", is_error=True)
