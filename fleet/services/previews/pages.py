"""Cloudflare Pages: direct upload, and removal."""

import json
from base64 import b64encode
from collections.abc import Iterable, Iterator
from typing import Any, Generic, Literal, TypeVar

import tenacity
from pydantic import BaseModel

from fleet.controller import Controller
from fleet.services.previews.site import Asset, Site
from fleet.services.providers import ProviderError, ask
from fleet.services.settings import CLOUDFLARE_TOKEN, settings_of

# Well under Cloudflare's 40 MiB, because a batch is held in memory several times over.
BATCH_BYTES = 8 * 1024 * 1024
BATCH_FILES = 1000
DEPLOY_PATIENCE_S = 120
UPLOAD_ATTEMPTS = 3
# Cloudflare refuses a page of more than 25, and a page's number without its size.
DEPLOYMENTS_A_PAGE = 20
MAX_PAGES = 10_000

ResultT = TypeVar("ResultT")


class _Done(BaseModel):
    success: Literal[True]


class _Reply(_Done, Generic[ResultT]):
    result: ResultT


ReplyT = TypeVar("ReplyT", bound=_Done)


class _UploadToken(BaseModel):
    jwt: str


class _Stage(BaseModel):
    name: str
    status: str


class _Source(BaseModel):
    branch: str = ""


class _Trigger(BaseModel):
    metadata: _Source


class Deployment(BaseModel):
    id: str
    url: str
    latest_stage: _Stage
    deployment_trigger: _Trigger

    @property
    def branch(self) -> str:
        return self.deployment_trigger.metadata.branch

    @property
    def is_live(self) -> bool:
        return (self.latest_stage.name, self.latest_stage.status) == ("deploy", "success")

    @property
    def has_failed(self) -> bool:
        return self.latest_stage.status in ("failure", "canceled", "skipped")


class Pages:
    def __init__(self, controller: Controller, project: str | None = None) -> None:
        """`project` is that of an earlier `Pages`; by default it is the settings' of today."""
        settings = settings_of(controller)
        self._base = settings.cloudflare_url
        self.project = (
            project or f"{settings.pages_account}/pages/projects/{settings.pages_project}"
        )
        self._token = controller.vault.require(CLOUDFLARE_TOKEN)

    def upload_token(self) -> str:
        return self._call("GET", "upload-token", _Reply[_UploadToken]).result.jwt

    def upload(self, site: Site) -> None:
        """Nothing is public until a deployment names these files."""
        by_hash = {asset.hash: asset for asset in site.assets.values()}
        missing = self._assets("check-missing", _Reply[list[str]], {"hashes": list(by_hash)}).result
        for batch in _batches(by_hash[each] for each in missing if each in by_hash):
            files = [
                {
                    "key": asset.hash,
                    "value": b64encode(site.content(asset)).decode(),
                    "metadata": {"contentType": asset.content_type},
                    "base64": True,
                }
                for asset in batch
            ]
            self._assets("upload", _Done, files)
        self._assets("upsert-hashes", _Done, {"hashes": list(by_hash)})

    def deploy(self, site: Site, branch: str) -> Deployment:
        """Without a branch, this would replace the project's production site."""
        manifest = json.dumps({path: asset.hash for path, asset in site.assets.items()})
        form = {"manifest": (None, manifest), "branch": (None, branch)}
        started = self._call("POST", "deployments", _Reply[Deployment], files=form).result
        path = f"deployments/{started.id}"
        deployment: Deployment = tenacity.Retrying(
            retry=tenacity.retry_if_result(lambda found: not (found.is_live or found.has_failed)),
            wait=tenacity.wait_exponential(0.1, max=3),
            stop=tenacity.stop_after_delay(DEPLOY_PATIENCE_S),
            retry_error_callback=lambda _: started,
        )(lambda: self._call("GET", path, _Reply[Deployment]).result)
        if not deployment.is_live:
            raise ProviderError("Cloudflare could not deploy the site; try again later")
        return deployment

    def delete(self, branch: str, deployment_id: str | None) -> None:
        """On return the branch has no deployment, whether or not it had one."""
        if deployment_id:
            try:
                self._delete(deployment_id)
                return
            except ProviderError as error:
                # It may be gone already. Only the list can tell that from a mistyped project.
                if not error.is_refusal:
                    raise
        for found in [each.id for each in self._previews() if each.branch == branch]:
            self._delete(found)

    def _delete(self, deployment_id: str) -> None:
        """Forced, because a branch's only deployment always carries the branch's alias."""
        self._call("DELETE", f"deployments/{deployment_id}", _Done, params={"force": "true"})

    def _previews(self) -> Iterator[Deployment]:
        for page in range(1, MAX_PAGES + 1):
            query = {"env": "preview", "page": page, "per_page": DEPLOYMENTS_A_PAGE}
            listed = self._call("GET", "deployments", _Reply[list[Deployment]], params=query).result
            yield from listed
            if len(listed) < DEPLOYMENTS_A_PAGE:
                return
        raise ProviderError("Cloudflare's list of deployments does not end")

    def _call(self, method: str, path: str, shape: type[ReplyT], **options: Any) -> ReplyT:
        url = f"{self._base}/accounts/{self.project}/{path}"
        return ask("Cloudflare", shape, method, url, headers=_bearer(self._token), **options)

    def _assets(self, path: str, shape: type[ReplyT], body: object) -> ReplyT:
        """The upload token lasts only minutes, so each attempt gets a fresh one."""

        def send() -> ReplyT:
            url, headers = f"{self._base}/pages/assets/{path}", _bearer(self.upload_token())
            return ask("Cloudflare", shape, "POST", url, headers=headers, json=body)

        return tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(ProviderError),
            wait=tenacity.wait_exponential(0.25),
            stop=tenacity.stop_after_attempt(UPLOAD_ATTEMPTS),
            reraise=True,
        )(send)


def _bearer(token: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {token}"}


def _batches(assets: Iterable[Asset]) -> Iterator[list[Asset]]:
    batch: list[Asset] = []
    size = 0
    for asset in assets:
        if batch and (size + asset.size > BATCH_BYTES or len(batch) == BATCH_FILES):
            yield batch
            batch, size = [], 0
        batch.append(asset)
        size += asset.size
    if batch:
        yield batch
