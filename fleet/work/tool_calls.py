"""Serves employees' tools: the controller's own, and those relayed from the workspace."""

import json
from typing import Any

from limits import RateLimitItemPerMinute
from limits.storage import MemoryStorage
from limits.strategies import FixedWindowRateLimiter
from pydantic import ValidationError

from core.errors import Refusal
from core.link import work
from core.policy.filter import scan_json
from fleet.controller import Controller
from fleet.errors import Forbidden, TooFast, TooLarge
from fleet.filtering.guard import record_refusal
from fleet.machines.lookup import require_acting_employee
from fleet.machines.tables import Machine
from fleet.work import tool_groups, workspace
from fleet.work.activity import open_session
from fleet.work.scheduler import HALT_WORDS
from fleet.work.texts import cut
from fleet.work.tools import Tool, ToolUse

CALLS_PER_EMPLOYEE = RateLimitItemPerMinute(600)
MAX_ARGUMENTS_BYTES = 2 * 1024 * 1024
# The filter is slow on text that is made to look like secrets throughout.
BYTES_PER_EMPLOYEE = RateLimitItemPerMinute(4 * MAX_ARGUMENTS_BYTES)
MAX_RESULT_CHARS = 500_000

_limiter = FixedWindowRateLimiter(MemoryStorage())


def _own_tools(controller: Controller) -> dict[str, Tool[Any]]:
    tools = (tool for subject in controller.subjects for tool in subject.employee_tools)
    return {tool.name: tool for tool in tools if tool.offered(controller)}


def _identify(controller: Controller, machine: Machine, session_id: str | None) -> ToolUse:
    with controller.read() as db:
        employee = require_acting_employee(db, machine)
        session = open_session(db, employee.id)
    if employee.halts:
        raise Forbidden(f"{employee.name} cannot use tools: {HALT_WORDS[employee.halts[0]]}")
    if not _limiter.hit(CALLS_PER_EMPLOYEE, employee.id):
        raise TooFast(f"more than {CALLS_PER_EMPLOYEE.amount} tool calls in a minute; slow down")
    running = session and session.id == session_id and not session.stopping
    return ToolUse(controller, employee, session_id if running else None)


def admit(
    controller: Controller,
    machine: Machine,
    session_id: str | None,
    group: str,
    needs_session: bool = True,
) -> ToolUse:
    use = _identify(controller, machine, session_id)
    tool_groups.require(use.employee, group)
    if needs_session and use.session_id is None:
        raise Forbidden("this tool is served only to a running work session")
    return use


def list_tools(controller: Controller, machine: Machine, call: work.ListTools) -> work.ToolList:
    use = _identify(controller, machine, call.session_id)
    own = _own_tools(controller)
    specs = [
        work.ToolSpec(
            name=tool.name,
            description=tool.description,
            input_schema=tool.arguments.model_json_schema(),
        )
        for tool in own.values()
        if tool.group in use.employee.tool_groups
    ]
    if use.session_id and tool_groups.WORKSPACE in use.employee.tool_groups:
        specs += [spec for spec in workspace.offered_tools(use) if spec.name not in own]
    return work.ToolList(tools=specs)


def call_tool(controller: Controller, machine: Machine, call: work.CallTool) -> work.ToolResult:
    tool = _own_tools(controller).get(call.name)
    group = tool.group if tool else tool_groups.WORKSPACE
    use = admit(controller, machine, call.session_id, group, not tool or tool.needs_session)
    size = len(json.dumps(call.arguments, ensure_ascii=False).encode())
    if size > MAX_ARGUMENTS_BYTES:
        raise TooLarge(f"a tool's arguments may hold at most {MAX_ARGUMENTS_BYTES >> 20} MiB")
    if not _limiter.hit(BYTES_PER_EMPLOYEE, use.employee.id, cost=size):
        most = f"{BYTES_PER_EMPLOYEE.amount >> 20} MiB"
        raise TooFast(f"more than {most} of tools' arguments in a minute; slow down")
    if hits := scan_json(call.arguments, "the arguments"):
        with controller.write() as db:
            why = record_refusal(db, use.employee, tool.name if tool else "workspace tool", hits)
        raise Refusal(why)
    result = _run(tool, use, call) if tool else workspace.relay(use, call.name, call.arguments)
    result.text = cut(result.text, MAX_RESULT_CHARS)
    return result


def _run(tool: Tool[Any], use: ToolUse, call: work.CallTool) -> work.ToolResult:
    try:
        arguments = tool.arguments.model_validate(call.arguments)
    except ValidationError as error:
        first = error.errors()[0]
        raise Refusal(f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from None
    return work.ToolResult(text=tool.run(use, arguments))
