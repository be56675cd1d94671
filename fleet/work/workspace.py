"""Relays the workspace's own tools, and vouches for who calls. The employee holds no token."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Any

import httpx

from core.link import work
from fleet.errors import NotFound, Unavailable
from fleet.journal.chain import record
from fleet.requests import acts
from fleet.sites.grants import Grant
from fleet.store.database import Transaction
from fleet.usage.provider import site_of
from fleet.work.mcp import McpSession, McpTool
from fleet.work.tables import Workspace
from fleet.work.tools import ToolUse

ACT = "fleet/act"
LIST_TIMEOUT_S = 5
CALL_TIMEOUT_S = 25
ACT_NOTE = " This needs a person's yes: the first call asks for it; once approved, repeat the call."

log = logging.getLogger(__name__)


@cache
def _http() -> httpx.Client:
    # Customers share the connections, so they must not share cookies.
    return httpx.Client(cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])))


def _session_at(url: str, token: str, headers: Mapping[str, str], timeout_s: float) -> McpSession:
    return McpSession(_http(), url, {"Authorization": f"Bearer {token}", **headers}, timeout_s)


def try_server(url: str, token: str, customer: str) -> list[McpTool]:
    with _session_at(url, token, {"Fleet-Customer": customer}, LIST_TIMEOUT_S).opened() as session:
        return session.list_tools()


@contextmanager
def _session_for(use: ToolUse, timeout_s: float) -> Iterator[McpSession]:
    with use.controller.read() as db:
        workspace = db.get(Workspace, use.employee.customer_id)
    if workspace is None:
        raise NotFound("there is no such tool")
    headers = {
        "Fleet-Customer": use.employee.customer.name,
        "Fleet-Employee": use.employee.id,
        "Fleet-Employee-Name": use.employee.name,
        "Fleet-Session": use.session_id or "",
    }
    token = use.controller.vault.unseal(workspace.sealed_token)
    with _session_at(workspace.url, token, headers, timeout_s).opened() as session:
        yield session


def grants(db: Transaction, customer_id: str) -> Iterator[Grant]:
    if (workspace := db.get(Workspace, customer_id)) and (site := site_of(workspace.url)):
        yield Grant(site, "the workspace")


def is_act(tool: McpTool) -> bool:
    return bool(tool.meta and tool.meta.get(ACT))


def offered_tools(use: ToolUse) -> list[work.ToolSpec]:
    """A workspace that is down must not take the controller's own tools with it."""
    try:
        with _session_for(use, LIST_TIMEOUT_S) as session:
            tools = session.list_tools()
    except NotFound:
        return []
    except Unavailable as error:
        log.warning("no workspace tools for %s: %s", use.employee.full_name, error)
        return []
    return [
        work.ToolSpec(
            name=tool.name,
            description=(tool.description or "") + (ACT_NOTE if is_act(tool) else ""),
            input_schema=tool.input_schema,
        )
        for tool in tools
    ]


def relay(use: ToolUse, name: str, arguments: dict[str, Any]) -> work.ToolResult:
    """The list is read for each call: a tool that became an act must ask from that moment."""
    employee = use.employee
    with _session_for(use, CALL_TIMEOUT_S) as session:
        if (tool := next((t for t in session.list_tools() if t.name == name), None)) is None:
            raise NotFound("there is no such tool")
        with use.controller.write() as db:
            if is_act(tool) and (waiting := acts.use_or_file(db, employee, name, arguments)):
                return work.ToolResult(text=waiting)
            actor, details = f"employee:{employee.name}", {"session": use.session_id}
            record(db, actor, "workspace.call", employee.customer_id, name, **details)
        result = session.call_tool(name, arguments)
    return work.ToolResult(text=result.text, is_error=result.is_error)
