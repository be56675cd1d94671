"""What the fleet calls: each customer's webhook and MCP server."""

from hmac import compare_digest
from typing import Annotated, Any

from fastapi import FastAPI, Header, HTTPException, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from standardwebhooks import Webhook, WebhookVerificationError

from lab.services.workspace import tools
from lab.services.workspace.tenant import Tenant


class RpcMessage(BaseModel):
    id: int | str | None = None
    method: str
    params: dict[str, Any] = {}


def find_tenant(tenants: dict[str, Tenant], customer: str) -> Tenant:
    if customer not in tenants:
        raise HTTPException(404, f"{customer} is not connected to the workspace")
    return tenants[customer]


def create_site(tenants: dict[str, Tenant]) -> FastAPI:
    app = FastAPI(openapi_url=None)

    @app.post("/{customer}/webhook", status_code=204)
    async def take_event(customer: str, request: Request) -> None:
        tenant = find_tenant(tenants, customer)
        try:
            event = Webhook(tenant.webhook_secret).verify(
                await request.body(), dict(request.headers)
            )
        except WebhookVerificationError:
            raise HTTPException(401, "the signature is not the fleet's") from None
        tenant.events.setdefault(event["id"], event)

    @app.post("/{customer}/mcp")
    async def serve_tools(
        customer: str,
        message: RpcMessage,
        authorization: Annotated[str, Header()] = "",
        fleet_employee_name: Annotated[str, Header()] = "",
    ) -> Response:
        tenant = find_tenant(tenants, customer)
        if not compare_digest(authorization.encode(), f"Bearer {tenant.tools_token}".encode()):
            raise HTTPException(401, "only the fleet may call the tools")
        if message.id is None:
            return Response(status_code=202)
        outcome = tools.answer(tenant, fleet_employee_name, message.method, message.params)
        return JSONResponse({"jsonrpc": "2.0", "id": message.id, **outcome})

    return app
