"""Local tool servers: what an employee may add, and what a person has turned off."""

import re
from collections.abc import Sequence
from urllib.parse import urlsplit

from sqlalchemy import select

from core.errors import Refusal
from core.link import work
from core.link.messages import Done
from core.policy.filter import scan, scan_json
from fleet.controller import Controller
from fleet.employees.tables import Employee
from fleet.errors import Forbidden, NotFound
from fleet.events.publish import tell_manager
from fleet.filtering.guard import record_refusal
from fleet.journal.chain import record
from fleet.machines.lookup import require_acting_employee
from fleet.machines.tables import Machine
from fleet.store.database import Transaction
from fleet.work import tool_groups
from fleet.work.screening import withheld
from fleet.work.tables import LocalServer, ServerState
from fleet.work.texts import tidy

REFUSALS_KEPT = 10
MAX_SETTINGS_CHARS = 16_000
SERVER_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,31}")
TOOL_NAME = re.compile(r"[A-Za-z0-9_.-]{1,128}")


def servers_of(db: Transaction, employee_id: str, *states: ServerState) -> Sequence[LocalServer]:
    found = select(LocalServer).where(
        LocalServer.employee_id == employee_id, LocalServer.state.in_(states or list(ServerState))
    )
    return db.scalars(found.order_by(LocalServer.id)).all()


def servers_on(db: Transaction, employee: Employee) -> list[work.ToolServer]:
    if tool_groups.TOOL_SERVERS not in employee.tool_groups:
        return []
    return [_settings(row) for row in servers_of(db, employee.id, ServerState.ON)]


def _settings(row: LocalServer) -> work.ToolServer:
    return work.ToolServer.model_validate(row.settings)


def objection(
    server: work.ToolServer, on: Sequence[work.ToolServer], off: Sequence[work.ToolServer]
) -> str | None:
    """Why the server may not join those that are on. One of the same name would be replaced."""
    others = [each for each in on if each.name != server.name]
    if not SERVER_NAME.fullmatch(server.name):
        return "a name has up to 32 small letters, digits, hyphens and underscores"
    if len(server.model_dump_json()) > MAX_SETTINGS_CHARS:
        return f"its settings are longer than {MAX_SETTINGS_CHARS:,} characters"
    if any(
        e.name == server.name or (e.command, e.url) == (server.command, server.url) for e in off
    ):
        return "a person has turned it off for good"
    if bool(server.command) == bool(server.url) or (server.url and not _is_local(server.url)):
        return "it needs either a command or an address on this computer (http://127.0.0.1:PORT)"
    if not server.tools or not all(TOOL_NAME.fullmatch(tool) for tool in server.tools):
        return "its tools must be listed by the server or named exactly"
    if len(server.tools) > work.MAX_TOOLS_PER_SERVER:
        return f"a server may offer at most {work.MAX_TOOLS_PER_SERVER} tools; name those you need"
    if len(others) >= work.MAX_TOOL_SERVERS:
        return f"an employee has at most {work.MAX_TOOL_SERVERS} tool servers; remove one"
    if sum(len(each.tools) for each in (server, *others)) > work.MAX_SERVER_TOOLS:
        return f"all tool servers together may offer at most {work.MAX_SERVER_TOOLS} tools"
    return None


def _is_local(url: str) -> bool:
    try:
        parts = urlsplit(url)
    except ValueError:
        return False
    local = parts.hostname in ("127.0.0.1", "localhost", "::1")
    return local and parts.scheme in ("http", "https") and "@" not in parts.netloc


def _asker(db: Transaction, machine: Machine) -> Employee:
    employee = require_acting_employee(db, machine)
    tool_groups.require(employee, tool_groups.TOOL_SERVERS)
    if not employee.active:
        raise Forbidden(f"{employee.name} is {employee.status}")
    return employee


def add(controller: Controller, machine: Machine, call: work.AddToolServer) -> Done:
    server = call.server
    with controller.write() as db:
        employee = _asker(db, machine)
        on = servers_of(db, employee.id, ServerState.ON)
        off = [_settings(row) for row in servers_of(db, employee.id, ServerState.OFF)]
        lines = "\n".join(f"{name}={value}" for name, value in server.env.items())
        place = "the server's settings"
        if hits := scan_json(server.model_dump(), place) or scan(lines, place):
            why: str | None = record_refusal(db, employee, "tool server", hits)
        else:
            problem = withheld(call.problem) or tidy(call.problem)[:500]
            why = problem or objection(server, [_settings(row) for row in on], off)
        if why:
            _note_refusal(db, employee, server.name, why)
        else:
            _accept(db, employee, server, next((r for r in on if r.name == server.name), None))
    if why:
        raise Refusal(why)
    return Done()


def _note_refusal(db: Transaction, employee: Employee, name: str, why: str) -> None:
    shown = name if SERVER_NAME.fullmatch(name) and not withheld(name) else "(unusable name)"
    state = ServerState.REFUSED
    db.add(LocalServer(employee_id=employee.id, name=shown, state=state, reason=why, at=db.now))
    for old in servers_of(db, employee.id, state)[:-REFUSALS_KEPT]:
        db.delete(old)


def _accept(
    db: Transaction, employee: Employee, server: work.ToolServer, earlier: LocalServer | None
) -> None:
    if earlier and _settings(earlier) == server:
        return
    row = earlier or LocalServer(employee_id=employee.id, name=server.name, state=ServerState.ON)
    row.settings, row.at = server.model_dump(), db.now
    db.add(row)
    text = (
        f"{employee.name} {'changed' if earlier else 'added'} the tool server {server.name}, "
        f"which offers {', '.join(server.tools)}."
    )
    tell_manager(db, employee, "tool-server-added", text)
    actor = f"employee:{employee.name}"
    record(
        db, actor, "tool-server.add", employee.customer_id, employee.full_name, server=server.name
    )


def named(db: Transaction, employee: Employee, name: str, *states: ServerState) -> LocalServer:
    for row in servers_of(db, employee.id, *states):
        if row.name == name.strip().lower():
            return row
    wanted = " or ".join(states)
    raise NotFound(f"{employee.name} has no tool server {name[:60]!r} that is {wanted}")


def remove(controller: Controller, machine: Machine, call: work.RemoveToolServer) -> Done:
    with controller.write() as db:
        db.delete(named(db, _asker(db, machine), call.name, ServerState.ON))
    return Done()


def list_own(
    controller: Controller, machine: Machine, _: work.ListToolServers
) -> work.ToolServerList:
    with controller.read() as db:
        return work.ToolServerList(servers=servers_on(db, _asker(db, machine)))
