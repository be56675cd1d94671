"""Cloudflare Pages: direct upload, and removal."""

import json
from base64 import b64encode
from collections.abc import Iterable, Iterator
from itertools import count
from typing import Any, Generic, TypeVar

from pydantic import BaseModel
from tenacity import Retrying, retry_if_result, stop_after_delay, wait_exponential

from fleet.controller import Controller
from fleet.services.previews.site import Asset, Site
from fleet.services.providers import ProviderError, ask
from fleet.services.settings import CLOUDFLARE_TOKEN, settings_of

# Well under Cloudflare's 40 MiB, because a batch is held in memory several times over.
BATCH_BYTES = 8 * 1024 * 1024
BATCH_FILES = 1000
DEPLOY_PATIENCE_S = 120

ResultT = TypeVar("ResultT")


class _Reply(BaseModel, Generic[ResultT]):
    result: ResultT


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
    def is_live(self) -> bool:
        return (self.latest_stage.name, self.latest_stage.status) == ("deploy", "success")

    @property
    def has_failed(self) -> bool:
        return self.latest_stage.status in ("failure", "canceled")


class Pages:
    def __init__(self, controller: Controller) -> None:
        settings = settings_of(controller)
        self._base = settings.cloudflare_url
        self._project = f"accounts/{settings.pages_account}/pages/projects/{settings.pages_project}"
        self._token = controller.vault.require(CLOUDFLARE_TOKEN)
        self._upload_token = ""

    def renew_upload_token(self) -> None:
        self._upload_token = self._call("GET", "upload-token", _Reply[_UploadToken]).result.jwt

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
            self._assets("upload", _Reply[Any], files)
        self._assets("upsert-hashes", _Reply[Any], {"hashes": list(by_hash)})

    def deploy(self, site: Site, branch: str) -> Deployment:
        """Without a branch, this would replace the project's production site."""
        manifest = json.dumps({path: asset.hash for path, asset in site.assets.items()})
        form = {"manifest": (None, manifest), "branch": (None, branch)}
        started = self._call("POST", "deployments", _Reply[Deployment], files=form).result
        path = f"deployments/{started.id}"
        deployment: Deployment = Retrying(
            retry=retry_if_result(lambda found: not (found.is_live or found.has_failed)),
            wait=wait_exponential(0.1, max=3),
            stop=stop_after_delay(DEPLOY_PATIENCE_S),
            retry_error_callback=lambda _: started,
        )(lambda: self._call("GET", path, _Reply[Deployment]).result)
        if not deployment.is_live:
            raise ProviderError("Cloudflare could not deploy the site; try again later")
        return deployment

    def deployments_of(self, branch: str) -> list[str]:
        found: list[str] = []
        for page in count(1):
            query = {"env": "preview", "page": page}
            listed = self._call("GET", "deployments", _Reply[list[Deployment]], params=query).result
            if not listed:
                break
            found += [one.id for one in listed if one.deployment_trigger.metadata.branch == branch]
        return found

    def delete(self, deployment_id: str) -> None:
        """Forced, because a branch's only deployment always carries the branch's alias."""
        try:
            self._call(
                "DELETE", f"deployments/{deployment_id}", _Reply[Any], params={"force": "true"}
            )
        except ProviderError as error:
            if error.http_status != 404:
                raise
            # A mistyped project gives 404 too, and must not pass for a removal.
            self._call("GET", "deployments", _Reply[Any])

    def _call(
        self, method: str, path: str, shape: type[_Reply[ResultT]], **options: Any
    ) -> _Reply[ResultT]:
        url = f"{self._base}/{self._project}/{path}"
        return ask("Cloudflare", shape, method, url, headers=_bearer(self._token), **options)

    def _assets(self, path: str, shape: type[_Reply[ResultT]], body: object) -> _Reply[ResultT]:
        def send() -> _Reply[ResultT]:
            url = f"{self._base}/pages/assets/{path}"
            return ask(
                "Cloudflare", shape, "POST", url, headers=_bearer(self._upload_token), json=body
            )

        try:
            if self._upload_token:
                return send()
        except ProviderError as error:
            if error.http_status not in (401, 403):  # The upload token lasts only minutes.
                raise
        self.renew_upload_token()
        return send()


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
