"""The HTTP application: every subject's routes, and one form for errors."""

from importlib.metadata import version

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from limits.storage import MemoryStorage
from limits.strategies import FixedWindowRateLimiter
from starlette.exceptions import HTTPException

from core.errors import Refusal, describe_faults
from core.link.calls import LinkDown
from fleet.controller import Controller


def _problem(status: int, text: str) -> JSONResponse:
    headers = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "10"}}.get(status)
    return JSONResponse({"error": text.encode(errors="replace").decode()}, status, headers)


def create_app(controller: Controller) -> FastAPI:
    app = FastAPI(
        title="Vezoft fleet", version=version("vezoft-fleet"), docs_url=None, redoc_url=None
    )
    app.state.controller = controller
    app.state.limiter = FixedWindowRateLimiter(MemoryStorage())
    for subject in controller.subjects:
        for router in subject.routers:
            app.include_router(router)
        for middleware in subject.middleware:
            app.add_middleware(middleware, controller=controller)

    @app.exception_handler(Refusal)
    async def refused(_: Request, refusal: Refusal) -> JSONResponse:
        usual = 503 if isinstance(refusal, LinkDown) else 400
        return _problem(getattr(refusal, "status", usual), str(refusal))

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> JSONResponse:
        faults = [{**fault, "loc": fault["loc"][1:]} for fault in error.errors()]
        return _problem(422, describe_faults(faults))

    @app.exception_handler(HTTPException)
    async def misdirected(_: Request, error: HTTPException) -> JSONResponse:
        problem = _problem(error.status_code, error.detail)
        problem.headers.update(error.headers or {})
        return problem

    @app.exception_handler(Exception)
    async def broke(_: Request, error: Exception) -> JSONResponse:
        return _problem(
            500, f"the controller met an unexpected {type(error).__name__}; see its log"
        )

    return app
