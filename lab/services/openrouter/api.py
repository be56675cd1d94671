"""The routes under https://openrouter.ai/api/v1."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, Query, Request
from fastapi.exceptions import RequestValidationError
from pydantic import AwareDatetime, BaseModel, Field, ValidationError
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, Response

from lab.services.openrouter import views
from lab.services.openrouter.account import Account, Key, OpenRouterError, Period, SeenRequest
from lab.services.openrouter.completions import complete
from lab.services.openrouter.script import ChatRequest

KEYS_A_PAGE = 100
RETRY_AFTER_S = 1

Json = dict[str, Any]


class KeyLimit(BaseModel):
    limit: float | None = Field(None, ge=0)
    limit_reset: Period | None = None
    include_byok_in_limit: bool = False


class NewKey(KeyLimit):
    name: str = Field(min_length=1)
    expires_at: AwareDatetime | None = None


class KeyChanges(KeyLimit):
    name: str = ""
    disabled: bool = False


def create_app(account: Account) -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.include_router(_key_routes(account), prefix="/api/v1/keys")
    app.include_router(_account_routes(account), prefix="/api/v1")
    app.include_router(_model_routes(account), prefix="/api/v1")
    for kind in (OpenRouterError, HTTPException, RequestValidationError, ValidationError):
        app.add_exception_handler(kind, _refuse)
    return app


def _bearer(request: Request) -> str:
    scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
    return secret if scheme == "Bearer" else ""


def _management_router(account: Account) -> APIRouter:
    async def require_management_key(request: Request) -> None:
        if _bearer(request) != account.management_key:
            raise OpenRouterError(401, "Invalid management key")

    return APIRouter(dependencies=[Depends(require_management_key)])


def _account_routes(account: Account) -> APIRouter:
    router = _management_router(account)

    @router.get("/credits")
    async def show_credits() -> Json:
        usage = sum(account.bill().values())
        return {"data": {"total_credits": account.credits, "total_usage": usage}}

    return router


def _key_routes(account: Account) -> APIRouter:
    def shown(key: Key) -> Json:
        return views.key(key, account.clock.now())

    router = _management_router(account)

    @router.post("", status_code=201)
    async def create_key(wanted: NewKey) -> Json:
        key = account.add_key(**wanted.model_dump())
        return {"key": key.secret, "data": shown(key)}

    @router.get("")
    async def list_keys(
        offset: Annotated[int, Query(ge=0)] = 0, include_disabled: bool = False
    ) -> Json:
        keys = [
            key for key in reversed(account.live_keys()) if include_disabled or not key.disabled
        ]
        return {"data": [shown(key) for key in keys[offset : offset + KEYS_A_PAGE]]}

    @router.get("/{key_hash}")
    async def get_key(key_hash: str) -> Json:
        return {"data": shown(account.key_with_hash(key_hash))}

    @router.patch("/{key_hash}")
    async def update_key(key_hash: str, changes: KeyChanges) -> Json:
        key = account.key_with_hash(key_hash)
        vars(key).update(changes.model_dump(exclude_unset=True))
        return {"data": shown(key)}

    @router.delete("/{key_hash}")
    async def delete_key(key_hash: str) -> Json:
        account.key_with_hash(key_hash).deleted = account.clock.now()
        return {"deleted": True, "propagation_seconds": account.deletion_lag.total_seconds()}

    return router


def _model_routes(account: Account) -> APIRouter:
    router = APIRouter()

    @router.post("/chat/completions")
    async def chat(request: Request) -> Response:
        key = account.working_key(_bearer(request))
        chat_request = ChatRequest.model_validate_json(await request.body())
        headers = {
            name: value for name, value in request.headers.items() if name != "authorization"
        }
        account.requests.append(SeenRequest(key.name, headers, await request.json()))
        return complete(account, key, chat_request)

    @router.get("/endpoints/zdr")
    async def list_endpoints_without_retention(request: Request) -> Json:
        if _bearer(request) != account.management_key:
            account.working_key(_bearer(request))
        return {"data": [views.endpoint(model, tag) for model, tag in account.zdr_endpoints]}

    @router.get("/generation")
    async def get_generation(request: Request, id: str) -> Json:
        found = account.working_key(_bearer(request)).generations.get(id)
        if (
            not found
            or not found.ended
            or account.clock.now() < found.ended + account.generation_lag
        ):
            raise OpenRouterError(404, f"Generation {id} not found")
        return {"data": views.generation(found)}

    return router


def _refuse(_: Request, error: Exception) -> Response:
    match error:
        case OpenRouterError():
            status, message = error.status, str(error)
        case HTTPException():
            status, message = error.status_code, error.detail
        case _:
            status, message = 400, str(error)
    headers = {"Retry-After": str(RETRY_AFTER_S)} if status in (429, 503) else None
    return JSONResponse({"error": {"code": status, "message": message}}, status, headers)
