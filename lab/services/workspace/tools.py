"""The task list and the outbox, as MCP tools."""

import json
from abc import abstractmethod
from typing import Any, ClassVar

from pydantic import BaseModel, ValidationError

from lab.services.workspace.tenant import Mail, Task, Tenant

PROTOCOL_VERSION = "2025-06-18"
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602


class Tool(BaseModel):
    """A subclass's docstring is its description, and its fields are its arguments."""

    META: ClassVar[dict[str, Any]] = {}

    @abstractmethod
    def run(self, tenant: Tenant, employee: str) -> object: ...


class ListTasks(Tool):
    """List your open tasks."""

    def run(self, tenant: Tenant, employee: str) -> object:
        own = (task for task in tenant.tasks if task.employee == employee and task.result is None)
        return [{"number": task.number, "title": task.title} for task in own]


class GetTask(Tool):
    """Read one of your tasks in full."""

    number: int

    def run(self, tenant: Tenant, employee: str) -> object:
        return _own_task(tenant, employee, self.number).model_dump()


class CompleteTask(Tool):
    """Close one of your tasks, saying what came of it."""

    number: int
    result: str

    def run(self, tenant: Tenant, employee: str) -> object:
        _own_task(tenant, employee, self.number).result = self.result
        return {"closed": self.number}


class SendMail(Tool):
    """Send an e-mail. A person has to approve it first."""

    META: ClassVar[dict[str, Any]] = {"fleet/act": True}

    to: str
    subject: str
    text: str

    def run(self, tenant: Tenant, employee: str) -> object:
        tenant.outbox.append(Mail(employee=employee, **self.model_dump()))
        return {"sent": True}


TOOLS: dict[str, type[Tool]] = {
    "list_tasks": ListTasks,
    "get_task": GetTask,
    "complete_task": CompleteTask,
    "send_mail": SendMail,
}


def answer(tenant: Tenant, employee: str, method: str, params: dict[str, Any]) -> dict[str, Any]:
    """The `result` or `error` member of a JSON-RPC reply."""
    if method == "initialize":
        server = {"name": "lab-workspace", "version": "1"}
        offer = {"protocolVersion": PROTOCOL_VERSION, "capabilities": {"tools": {}}}
        return {"result": offer | {"serverInfo": server}}
    if method == "ping":
        return {"result": {}}
    if method == "tools/list":
        return {"result": {"tools": [_describe(name, tool) for name, tool in TOOLS.items()]}}
    if method != "tools/call":
        return {"error": {"code": METHOD_NOT_FOUND, "message": f"unknown method {method}"}}
    if (tool := TOOLS.get(str(params.get("name")))) is None:
        return {"error": {"code": INVALID_PARAMS, "message": "unknown tool"}}
    try:
        result = tool.model_validate(params.get("arguments", {})).run(tenant, employee)
        text, failed = json.dumps(result), False
    except (ValidationError, LookupError) as error:
        text, failed = str(error), True
    return {"result": {"content": [{"type": "text", "text": text}], "isError": failed}}


def _describe(name: str, tool: type[Tool]) -> dict[str, Any]:
    schema = tool.model_json_schema()
    description = schema.pop("description")
    return {"name": name, "description": description, "inputSchema": schema, "_meta": tool.META}


def _own_task(tenant: Tenant, employee: str, number: int) -> Task:
    for task in tenant.tasks:
        if (task.number, task.employee) == (number, employee):
            return task
    raise LookupError(f"you have no task {number}")
