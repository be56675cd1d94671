"""What people do in the workspace; in the lab, tests and commands do it over the control socket."""

from typing import Any
from urllib.parse import quote

from fastapi import FastAPI, HTTPException, Request
from fastapi.responses import PlainTextResponse
from pydantic import BaseModel

from lab.services.workspace.fleet_client import FleetClient
from lab.services.workspace.site import find_tenant
from lab.services.workspace.tenant import Task, Tenant

ADMINISTRATOR = "administrator"


class ToEmployee(BaseModel):
    employee: str
    person: str = "manager"

    def path(self, leaf: str) -> str:
        return f"/employees/{quote(self.employee, safe='')}/{leaf}"


class NewTask(ToEmployee):
    title: str
    details: str = ""
    urgent: bool = False


class NewMessage(ToEmployee):
    text: str


def create_control(tenants: dict[str, Tenant], own_url: str) -> FastAPI:
    app = FastAPI(openapi_url=None)

    @app.exception_handler(HTTPException)
    async def refuse(_: Request, error: HTTPException) -> PlainTextResponse:
        return PlainTextResponse(error.detail, error.status_code)

    @app.put("/{customer}")
    async def connect(customer: str, fleet: FleetClient) -> dict[str, str]:
        """Subscribes to events. Returns what an operator needs to connect the tools."""
        path, home = f"/customers/{customer}/webhook", f"{own_url}/{customer}"
        webhook = await fleet.write("PUT", path, ADMINISTRATOR, {"url": f"{home}/webhook"})
        while not webhook.get("secret"):
            webhook = await fleet.write("POST", f"{path}/rotate", ADMINISTRATOR)
        tenants[customer] = Tenant(fleet, webhook["secret"])
        return {"url": f"{home}/mcp", "token": tenants[customer].tools_token}

    @app.get("/{customer}")
    async def show(customer: str) -> dict[str, Any]:
        tenant = find_tenant(tenants, customer)
        return {"tasks": tenant.tasks, "outbox": tenant.outbox, "events": [*tenant.events.values()]}

    @app.post("/{customer}/tasks")
    async def assign(customer: str, new: NewTask) -> Task:
        tenant = find_tenant(tenants, customer)
        number = max((task.number for task in tenant.tasks), default=0) + 1
        task = Task(number=number, employee=new.employee, title=new.title, details=new.details)
        tenant.tasks.append(task)
        event = {"text": f"Task {number} was assigned to you: {new.title}", "urgent": new.urgent}
        try:
            await tenant.fleet.write("POST", new.path("events"), new.person, event)
        except HTTPException:
            tenant.tasks.remove(task)
            raise
        return task

    @app.post("/{customer}/messages")
    async def say(customer: str, new: NewMessage) -> dict[str, Any]:
        fleet = find_tenant(tenants, customer).fleet
        return await fleet.write("POST", new.path("messages"), new.person, {"text": new.text})

    return app
