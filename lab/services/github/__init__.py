"""A stand-in for GitHub, with real git behind it. It follows API version 2026-03-10."""

from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse

from lab.layout import CONTROLLER_HOST
from lab.services import LabContext, StandIn
from lab.services.github import apps, commits, control, pulls, transport
from lab.services.github.state import APP_ID, ApiError, GitHub

HOSTS = ("github.com", "api.github.com")


def serve(github: GitHub) -> StandIn:
    app, control_app = FastAPI(openapi_url=None), FastAPI(openapi_url=None)
    for router in (apps.router, commits.router, pulls.router, transport.router):
        app.include_router(router)
    control_app.include_router(control.router)
    for each in (app, control_app):
        each.state.github = github
        each.exception_handler(ApiError)(_error_reply)
    return StandIn(
        hosts=HOSTS,
        app=app,
        settings={"github": {"app_id": APP_ID}},
        environment={
            "GITHUB_APP_KEY": github.app_key,
            "GITHUB_WEBHOOK_SECRET": github.webhook_secret,
        },
        control=control_app,
    )


def stand_in(lab: LabContext) -> StandIn:
    github = GitHub(lab.folder)
    github.webhook_url = f"https://{CONTROLLER_HOST}/github/webhook"
    return serve(github)


def _error_reply(_: Request, error: ApiError) -> JSONResponse:
    challenge = {"WWW-Authenticate": 'Basic realm="GitHub"'} if error.status == 401 else {}
    body = {"message": error.message, "status": str(error.status)}
    return JSONResponse(body, error.status, headers=challenge)
