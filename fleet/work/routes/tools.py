from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field, HttpUrl, SecretStr

from core.errors import Refusal
from fleet.customers.lookup import find_customer
from fleet.employees.lookup import find_employed, find_employee
from fleet.employees.routes import change_terms
from fleet.employees.terms import Terms
from fleet.errors import NotFound
from fleet.journal.chain import record
from fleet.machines.lookup import push_to_gateways
from fleet.names import Name
from fleet.routing import Anyone, Operator, TheController, View, api_router
from fleet.settings import Strict
from fleet.work import tool_groups, tool_servers, workspace
from fleet.work.routes.shared import journal
from fleet.work.tables import ServerState, Workspace

router = api_router("tools")


class GroupView(BaseModel):
    name: str
    on: bool


class Switch(Strict):
    on: bool


class ServerView(View):
    name: str
    state: ServerState
    settings: dict[str, Any]
    reason: str
    at: datetime


class WorkspaceAddress(Strict):
    url: HttpUrl = Field(description="Its MCP endpoint (Streamable HTTP).")
    token: SecretStr = Field(min_length=16, max_length=4096, description="Sent as a bearer token.")


class WorkspaceView(BaseModel):
    url: str
    tools: list[str] = []
    acts: list[str] = []


@router.get("/employees/{employee}/tool-groups")
def list_groups(controller: TheController, caller: Anyone, employee: str) -> list[GroupView]:
    with controller.read() as db:
        off = tool_groups.switched_off(controller, find_employee(db, caller, employee))
    names = [tool_groups.MEMORY, *tool_groups.switchable(controller)]
    return [GroupView(name=name, on=name not in off) for name in names]


@router.put("/employees/{employee}/tool-groups/{group}")
def switch_group(
    controller: TheController, caller: Anyone, employee: str, group: Name, switch: Switch
) -> GroupView:
    tool_groups.check_names(controller, [group])
    if group == tool_groups.MEMORY and not switch.on:
        raise Refusal("memory cannot be switched off")
    with controller.write() as db:
        found = find_employed(db, caller, employee)
        others = [name for name in found.tool_groups if name != group]
        change_terms(
            db, caller, found, Terms(tool_groups=[*others, group] if switch.on else others)
        )
    return GroupView(name=group, on=switch.on)


@router.get("/employees/{employee}/tool-servers")
def list_servers(controller: TheController, caller: Anyone, employee: str) -> list[ServerView]:
    with controller.read() as db:
        servers = tool_servers.servers_of(db, find_employee(db, caller, employee).id)
    return [ServerView.model_validate(server) for server in servers]


@router.post("/employees/{employee}/tool-servers/{server}/off")
def turn_server_off(
    controller: TheController, caller: Anyone, employee: str, server: str
) -> ServerView:
    """For good: the employee cannot add it again, by this name or with this command."""
    with controller.write() as db:
        found = find_employed(db, caller, employee)
        row = tool_servers.named(db, found, server, ServerState.ON)
        row.state, row.reason = ServerState.OFF, f"turned off by {caller.person}"
        journal(db, caller, "tool-server.off", found, server=row.name)
    return ServerView.model_validate(row)


@router.delete("/employees/{employee}/tool-servers/{server}")
def remove_server(
    controller: TheController, caller: Anyone, employee: str, server: str
) -> ServerView:
    """The employee may add it again."""
    with controller.write() as db:
        found = find_employed(db, caller, employee)
        row = tool_servers.named(db, found, server, ServerState.ON, ServerState.OFF)
        db.delete(row)
        journal(db, caller, "tool-server.remove", found, server=row.name)
    return ServerView.model_validate(row)


@router.put("/customers/{customer}/workspace")
def connect_workspace(
    controller: TheController, caller: Operator, customer: str, address: WorkspaceAddress
) -> WorkspaceView:
    """The server is tried first. It is an operator's choice, as the controller dials it."""
    url, token = str(address.url), address.token.get_secret_value().strip()
    on_this_machine = address.url.host in ("127.0.0.1", "localhost", "[::1]")
    if address.url.username or not (address.url.scheme == "https" or on_this_machine):
        raise Refusal("give the workspace's address as https://…, with no name or password in it")
    if not (token.isascii() and token.isprintable()):
        raise Refusal("the token must be one line of ASCII")
    with controller.read() as db:
        found = find_customer(db, caller, customer)
    tools = workspace.try_server(url, token, found.name)
    with controller.write() as db:
        found = find_customer(db, caller, found.id)
        db.merge(
            Workspace(customer_id=found.id, url=url, sealed_token=controller.vault.seal(token))
        )
        record(db, caller.actor, "workspace.connect", found.id, found.name, host=address.url.host)
        push_to_gateways(db, found.id)
    acts = [tool.name for tool in tools if workspace.is_act(tool)]
    return WorkspaceView(url=url, tools=[tool.name for tool in tools], acts=acts)


@router.delete("/customers/{customer}/workspace")
def disconnect_workspace(
    controller: TheController, caller: Operator, customer: str
) -> WorkspaceView:
    with controller.write() as db:
        found = find_customer(db, caller, customer)
        if (row := db.get(Workspace, found.id)) is None:
            raise NotFound(f"no workspace is connected to {found.name}")
        db.delete(row)
        record(db, caller.actor, "workspace.disconnect", found.id, found.name)
        push_to_gateways(db, found.id)
    return WorkspaceView(url=row.url)
