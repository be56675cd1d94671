from datetime import datetime
from typing import Annotated

from anyio import to_thread
from fastapi import Path, Request
from fastapi.responses import FileResponse
from pydantic import BaseModel
from sqlalchemy import select

from core.link.updates import SignedText
from fleet.errors import NotFound
from fleet.releases import shelf
from fleet.releases.tables import Release
from fleet.routing import Observer, Operator, TheController, api_router, machine_router
from fleet.store.base import new_id
from fleet.store.database import Transaction
from fleet.uploads import save_body
from updater.archives import check_file
from updater.manifest import Archive
from updater.minisign import PublicKey, Signature
from updater.versions import rank

router = api_router("releases")
for_machines = machine_router()


class ReleaseView(BaseModel):
    name: str
    version: str
    products: list[str]
    #: Products whose archive has yet to be uploaded.
    missing: list[str]
    size_bytes: int
    key: str
    note: str
    published_at: datetime
    expires_at: datetime
    #: Why machines would refuse it.
    problem: str | None


class KeyView(BaseModel):
    id: str
    status: str
    key: str


@router.get("/releases")
def list_releases(controller: TheController, _: Observer) -> list[ReleaseView]:
    with controller.read() as db:
        releases = sorted(db.scalars(select(Release)), key=lambda each: rank(each.version))
        return [_view(db, release) for release in releases]


@router.post("/releases")
def publish_release(controller: TheController, caller: Operator, signed: SignedText) -> ReleaseView:
    """Takes the signed manifest. The archives that the reply lists as missing follow."""
    with controller.write() as db:
        return _view(db, shelf.add_release(db, caller.actor, signed))


@router.put("/releases/{version}/archives/{product}")
async def upload_archive(
    controller: TheController, _: Operator, version: str, product: str, request: Request
) -> ReleaseView:
    def find() -> Archive:
        with controller.read() as db:
            products = shelf.find_release(db, version).manifest.products
        if product not in products:
            raise NotFound("the release holds no such product")
        return products[product]

    def keep() -> ReleaseView:
        check_file(draft, archive)
        draft.replace(shelf.archive_path(controller, archive))
        with controller.read() as db:
            return _view(db, shelf.find_release(db, version))

    archive = await to_thread.run_sync(find)
    draft = controller.files("releases") / f".{new_id('upload')}"
    try:
        await save_body(request, draft, archive.size)
        return await to_thread.run_sync(keep)
    finally:
        draft.unlink(missing_ok=True)


@router.get("/release-keys")
def list_release_keys(controller: TheController, _: Observer) -> list[KeyView]:
    with controller.read() as db:
        return _key_views(db)


@router.post("/release-keys")
def change_release_keys(
    controller: TheController, caller: Operator, signed: SignedText
) -> list[KeyView]:
    with controller.write() as db:
        shelf.add_key_change(db, caller.actor, signed)
        return _key_views(db)


@for_machines.get("/archives/{sha256}")
def download_archive(
    controller: TheController, sha256: Annotated[str, Path(pattern="^[0-9a-f]{64}$")]
) -> FileResponse:
    if not (path := controller.files("releases") / sha256).exists():
        raise NotFound("there is no such archive")
    response = FileResponse(path)
    response.chunk_size = 1024 * 1024
    return response


def _view(db: Transaction, release: Release) -> ReleaseView:
    manifest = release.manifest
    return ReleaseView(
        name=release.version,
        version=release.version,
        products=list(manifest.products),
        missing=shelf.missing_products(db.controller, release),
        size_bytes=sum(archive.size for archive in manifest.products.values()),
        key=Signature.parse(release.signature).key_name,
        note=manifest.note,
        published_at=release.published_at,
        expires_at=manifest.expires,
        problem=shelf.objection(db, release),
    )


def _key_views(db: Transaction) -> list[KeyView]:
    keys = shelf.keyring(db)
    return [
        KeyView(id=PublicKey.parse(key).name, status=status, key=key)
        for status, group in (("trusted", keys.trusted), ("revoked", keys.revoked))
        for key in sorted(group)
    ]
