"""The published releases.

The controller repeats the machines' checks only to tell the operator early; machines rely on none.
"""

from pathlib import Path

from sqlalchemy import select

from core.errors import Refusal
from core.link.updates import SignedText
from fleet.controller import Controller
from fleet.errors import Conflict, NotFound
from fleet.journal.chain import record
from fleet.machines.lookup import push_state
from fleet.machines.tables import Machine
from fleet.releases.tables import Release, StoredKeyChange
from fleet.store.answers import once_per_read
from fleet.store.database import Transaction
from updater import trust
from updater.manifest import Archive
from updater.records import follow_changes
from updater.versions import parse_version


@once_per_read
def key_changes(db: Transaction) -> list[SignedText]:
    rows = db.scalars(select(StoredKeyChange).order_by(StoredKeyChange.number))
    return [SignedText(text=row.text, signature=row.signature) for row in rows]


def keyring(db: Transaction) -> trust.Keyring:
    """What a machine trusts once it has followed every change."""
    first = trust.Keyring.of(db.controller.settings.release_keys)
    return follow_changes(first, key_changes(db), db.now)


def find_release(db: Transaction, version: str) -> Release:
    if (release := db.get(Release, parse_version(version))) is None:
        raise NotFound(f"there is no release {version}; see `fleet release list`")
    return release


def archive_path(controller: Controller, archive: Archive) -> Path:
    return controller.files("releases") / archive.sha256


def missing_products(controller: Controller, release: Release) -> list[str]:
    archives = release.manifest.products.items()
    return [name for name, archive in archives if not archive_path(controller, archive).exists()]


def objection(db: Transaction, release: Release) -> str | None:
    """Why machines would refuse this release now, if they would."""
    try:
        trust.verify(release.text, release.signature, keyring(db), db.now)
    except Refusal as refusal:
        return str(refusal)
    if missing_products(db.controller, release):
        return f"release {release.version} is incomplete; run `fleet release publish` again"
    return None


def add_release(db: Transaction, actor: str, signed: SignedText) -> Release:
    """The same manifest may come again: to finish an upload, or signed by another key."""
    verified = trust.verify(signed.text, signed.signature, _require_keys(db), db.now)
    version = verified.manifest.version
    release = db.get(Release, version) or Release(
        version=version, text=signed.text, published_at=db.now
    )
    if release.text != signed.text:
        raise Conflict(f"another release {version} is published; build this one with a new version")
    release.signature = signed.signature
    db.add(release)
    record(db, actor, "release.publish", None, version, key=verified.signer.name)
    return release


def add_key_change(db: Transaction, actor: str, signed: SignedText) -> None:
    if signed in key_changes(db):
        return
    changed = trust.change_keys(signed.text, signed.signature, _require_keys(db), db.now)
    db.add(StoredKeyChange(text=signed.text, signature=signed.signature))
    record(db, actor, "release.change-keys", None, "keys", trusted=sorted(changed.trusted))
    push_to_all(db)


def push_to_all(db: Transaction, customer_id: str | None = None) -> None:
    machines = select(Machine.id)
    if customer_id:
        machines = machines.where(Machine.customer_id == customer_id)
    for machine_id in db.scalars(machines):
        push_state(db, machine_id)


def drop_expired_archives(controller: Controller) -> None:
    """No machine would install them. Files that are still being uploaded start with a dot."""
    stored = set(controller.files("releases").glob("[!.]*"))
    with controller.read() as db:
        for release in db.scalars(select(Release)):
            if not (manifest := release.manifest).has_expired(db.now):
                stored -= {archive_path(controller, each) for each in manifest.products.values()}
    for path in stored:
        path.unlink(missing_ok=True)


def _require_keys(db: Transaction) -> trust.Keyring:
    if not (keys := keyring(db)).trusted:
        raise Refusal(
            "this fleet trusts no release key; set release_keys in fleet.toml "
            "(only machines made afterwards pin it)"
        )
    return keys
