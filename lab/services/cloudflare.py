"""A stand-in for one Cloudflare Pages project: direct upload, and serving what was deployed."""

import json
import secrets
from base64 import b64decode
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Annotated, Any
from uuid import uuid4

from blake3 import blake3
from fastapi import APIRouter, Body, Depends, FastAPI, Form, Header, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel

from lab.services import LabContext, StandIn

ACCOUNT = "0123456789abcdef0123456789abcdef"
PROJECT = "previews"
PRODUCTION_BRANCH = "main"
MAX_DEPLOYMENTS_A_PAGE = 25

Json = dict[str, Any]
Hashes = Annotated[list[str], Body(embed=True)]


class CloudflareError(Exception):
    def __init__(self, status: int, code: int, message: str) -> None:
        errors = [{"code": code, "message": message}]
        self.reply = JSONResponse({"success": False, "errors": errors, "result": None}, status)


class Upload(BaseModel):
    key: str
    value: str
    metadata: dict[str, str]
    base64: bool


@dataclass
class Deployment:
    branch: str
    manifest: dict[str, str]
    id: str = field(default_factory=lambda: str(uuid4()))
    # It is found busy this often before it is live.
    looks_left: int = 1

    @property
    def host(self) -> str:
        return f"{self.id[:8]}.{PROJECT}.pages.dev"

    @property
    def environment(self) -> str:
        return "production" if self.branch == PRODUCTION_BRANCH else "preview"

    def view(self) -> Json:
        return {
            "id": self.id,
            "url": f"https://{self.host}",
            "environment": self.environment,
            "latest_stage": {
                "name": "deploy",
                "status": "active" if self.looks_left else "success",
            },
            "deployment_trigger": {"type": "ad_hoc", "metadata": {"branch": self.branch}},
        }


@dataclass
class Cloudflare:
    token: str = field(default_factory=lambda: secrets.token_urlsafe(30))
    upload_tokens: set[str] = field(default_factory=set)
    # So many of the next upload tokens have run out by the time that they are used.
    stale_upload_tokens: int = 0
    assets: dict[str, Upload] = field(default_factory=dict)
    deployments: dict[str, Deployment] = field(default_factory=dict)
    loses_next_reply: bool = False
    is_down: bool = False

    @property
    def settings(self) -> Json:
        return {"services": {"pages_account": ACCOUNT, "pages_project": PROJECT}}

    def find(self, deployment_id: str) -> Deployment:
        if deployment_id not in self.deployments:
            raise CloudflareError(404, 8000009, "The deployment ID does not exist.")
        return self.deployments[deployment_id]


_DONE: Json = {"success": True, "errors": [], "messages": []}


def _result(result: object) -> Json:
    return _DONE | {"result": result}


def _asset_routes(cloudflare: Cloudflare) -> APIRouter:
    async def admit(authorization: Annotated[str, Header()] = "") -> None:
        if authorization.removeprefix("Bearer ") not in cloudflare.upload_tokens:
            raise CloudflareError(401, 8000013, "Authorization failed")

    router = APIRouter(prefix="/client/v4/pages/assets", dependencies=[Depends(admit)])

    @router.post("/check-missing")
    async def check_missing(hashes: Hashes) -> Json:
        return _result([each for each in hashes if each not in cloudflare.assets])

    @router.post("/upload")
    async def upload(files: list[Upload]) -> Json:
        cloudflare.assets |= {file.key: file for file in files}
        return _DONE

    @router.post("/upsert-hashes")
    async def upsert_hashes(hashes: Hashes) -> Json:
        return _DONE

    return router


def _project_routes(cloudflare: Cloudflare) -> APIRouter:
    async def admit(authorization: Annotated[str, Header()] = "") -> None:
        if cloudflare.is_down:
            raise CloudflareError(503, 8000000, "An unknown error occurred.")
        if authorization != f"Bearer {cloudflare.token}":
            raise CloudflareError(403, 10000, "Authentication error")

    prefix = f"/client/v4/accounts/{ACCOUNT}/pages/projects/{PROJECT}"
    router = APIRouter(prefix=prefix, dependencies=[Depends(admit)])

    @router.get("/upload-token")
    async def issue_upload_token() -> Json:
        token = secrets.token_hex()
        if cloudflare.stale_upload_tokens:
            cloudflare.stale_upload_tokens -= 1
        else:
            cloudflare.upload_tokens.add(token)
        return _result({"jwt": token})

    @router.post("/deployments")
    async def deploy(
        manifest: Annotated[str, Form()], branch: Annotated[str, Form()] = PRODUCTION_BRANCH
    ) -> Json:
        deployment = Deployment(branch, json.loads(manifest))
        for path, key in deployment.manifest.items():
            value = cloudflare.assets[key].value if key in cloudflare.assets else ""
            if key != blake3((value + PurePosixPath(path).suffix[1:]).encode()).hexdigest()[:32]:
                raise CloudflareError(400, 8000096, f"The manifest's hash for {path} is unknown.")
        cloudflare.deployments[deployment.id] = deployment
        if cloudflare.loses_next_reply:
            cloudflare.loses_next_reply = False
            raise CloudflareError(504, 8000000, "Gateway time-out")
        return _result(deployment.view())

    @router.get("/deployments")
    async def list_deployments(env: str | None = None, page: int = 0, per_page: int = 0) -> Json:
        if (page and not per_page) or per_page > MAX_DEPLOYMENTS_A_PAGE:
            raise CloudflareError(400, 8000024, "Invalid list options provided.")
        page, per_page = page or 1, per_page or 20
        found = [
            each for each in cloudflare.deployments.values() if env in (None, each.environment)
        ]
        shown = found[::-1][(page - 1) * per_page : page * per_page]
        return _result([each.view() for each in shown])

    @router.get("/deployments/{deployment_id}")
    async def show_deployment(deployment_id: str) -> Json:
        deployment = cloudflare.find(deployment_id)
        view, deployment.looks_left = deployment.view(), max(0, deployment.looks_left - 1)
        return _result(view)

    @router.delete("/deployments/{deployment_id}")
    async def delete_deployment(deployment_id: str, force: bool = False) -> Json:
        cloudflare.find(deployment_id)
        if not force:
            raise CloudflareError(400, 8000035, "You cannot delete an aliased deployment.")
        del cloudflare.deployments[deployment_id]
        return _result(None)

    return router


def create_app(cloudflare: Cloudflare) -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.include_router(_asset_routes(cloudflare))
    app.include_router(_project_routes(cloudflare))

    @app.exception_handler(CloudflareError)
    async def refuse(_: Request, error: CloudflareError) -> Response:
        return error.reply

    @app.get("/{path:path}")
    async def serve_site(request: Request, path: str) -> Response:
        live = {each.host: each.manifest for each in cloudflare.deployments.values()}
        manifest = live.get(request.url.hostname or "", {})
        for name in (path, f"{path}.html", str(PurePosixPath(path, "index.html"))):
            if key := manifest.get(f"/{name}"):
                asset = cloudflare.assets[key]
                headers = {"X-Robots-Tag": "noindex", "Content-Type": asset.metadata["contentType"]}
                return Response(b64decode(asset.value), headers=headers)
        return Response(status_code=404)

    return app


def stand_in(lab: LabContext) -> StandIn:
    cloudflare = Cloudflare()
    return StandIn(
        hosts=["api.cloudflare.com", f"*.{PROJECT}.pages.dev"],
        app=create_app(cloudflare),
        settings=cloudflare.settings,
        environment={"CLOUDFLARE_API_TOKEN": cloudflare.token},
    )
