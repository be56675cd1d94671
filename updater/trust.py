"""Decides what to trust. It reads no file, clock or network.

The controller only carries releases: every check here runs on the machine, against keys that the
machine pinned at first boot and that only a signature by one of them can change.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import TypeVar

from pydantic import AwareDatetime, BaseModel, ValidationError

from core.errors import Refusal
from updater.manifest import MAX_DOCUMENT_BYTES, Archive, KeyChange, Manifest
from updater.minisign import PublicKey, Signature
from updater.versions import rank

MAX_CLOCK_SKEW = timedelta(hours=1)

DocumentT = TypeVar("DocumentT", Manifest, KeyChange)


class Keyring(BaseModel, frozen=True, extra="allow"):
    """Keys in their one-line form. Fields that a later release adds survive a rollback."""

    trusted: frozenset[str]
    revoked: frozenset[str] = frozenset()
    disowned: frozenset[str] = frozenset()
    changed: AwareDatetime | None = None

    @classmethod
    def of(cls, keys: list[str]) -> "Keyring":
        return cls(trusted=frozenset(str(PublicKey.parse(key)) for key in keys))


@dataclass(frozen=True)
class VerifiedManifest:
    """Signed by a trusted key, and not expired. Only `verify` makes one."""

    manifest: Manifest
    signer: PublicKey


@dataclass(frozen=True)
class AdmittedRelease:
    """Verified, and right for this machine. Only `admit` makes one; only this can be staged."""

    version: str
    archive: Archive


def verify(text: str, signature: str, keys: Keyring, now: datetime) -> VerifiedManifest:
    signer = _signer("the release", text, signature, keys)
    manifest = parse_document(Manifest, text)
    if manifest.version in keys.disowned:
        raise Refusal(f"release {manifest.version} has been disowned by a change of keys")
    if manifest.has_expired(now):
        raise Refusal(
            f"release {manifest.version} expired on {manifest.expires:%Y-%m-%d %H:%M %Z} "
            f"(the clock here says {now:%Y-%m-%d %H:%M %Z}); build and sign a new one"
        )
    if manifest.created > now + MAX_CLOCK_SKEW:
        # A clock that is behind would also let an expired release through.
        hours = (manifest.created - now) / timedelta(hours=1)
        raise Refusal(
            f"clock skew: release {manifest.version} was built {hours:.1f} hours ahead of "
            "the clock here; set the time right and try again"
        )
    return VerifiedManifest(manifest, signer)


def admit(
    verified: VerifiedManifest,
    keys: Keyring,
    *,
    wanted: str,
    installed: str,
    product: str,
    platform: str,
) -> AdmittedRelease:
    version = verified.manifest.version
    archive = verified.manifest.products.get(product)
    if version != wanted:
        raise Refusal(f"release {wanted} was ordered, but the manifest is for {version}")
    if archive is None:
        raise Refusal(f"release {version} is for another product: it holds no {product}")
    if archive.platform != platform:
        raise Refusal(f"release {version} is for the platform {archive.platform}, not {platform}")
    if installed not in keys.disowned and rank(version) <= rank(installed):
        raise Refusal(f"release {version} is older than the installed {installed}")
    return AdmittedRelease(version, archive)


def change_keys(text: str, signature: str, keys: Keyring, now: datetime) -> Keyring:
    _signer("the change of keys", text, signature, keys)
    change = parse_document(KeyChange, text)
    if keys.changed and change.created <= keys.changed:
        raise Refusal("the change of keys is not newer than the last one")
    if change.created > now + MAX_CLOCK_SKEW:
        raise Refusal("clock skew: the change of keys is dated ahead of the clock here")
    trusted = Keyring.of(change.trusted).trusted
    if returning := trusted & keys.revoked:
        name = PublicKey.parse(min(returning)).name
        raise Refusal(f"key {name} was revoked, and can never be trusted again")
    return keys.model_copy(
        update={
            "trusted": trusted,
            "revoked": keys.revoked | (keys.trusted - trusted),
            "disowned": keys.disowned | set(change.disowned),
            "changed": change.created,
        }
    )


def parse_document(kind: type[DocumentT], text: str) -> DocumentT:
    """What a document says. That it parses is no reason to trust it."""
    try:
        return kind.model_validate_json(text)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))[:80] or "the document"
        name = "manifest" if kind is Manifest else "change of keys"
        raise Refusal(f"this is not a valid {name}: {place}: {first['msg']}") from error


def _signer(subject: str, text: str, signature_text: str, keys: Keyring) -> PublicKey:
    content = text.encode(errors="replace")
    if max(len(content), len(signature_text)) > MAX_DOCUMENT_BYTES:
        raise Refusal(f"{subject} has a document over the limit of {MAX_DOCUMENT_BYTES} bytes")
    if not signature_text.strip():
        raise Refusal(f"{subject} is unsigned; run `fleet release sign`")
    signature = Signature.parse(signature_text)
    named = [key for key in map(PublicKey.parse, keys.trusted) if key.key_id == signature.key_id]
    for key in named:
        if key.made(signature, content):
            return key
    if named:
        raise Refusal(f"{subject} was altered after it was signed")
    revoked = signature.key_id in {PublicKey.parse(key).key_id for key in keys.revoked}
    standing = "has been revoked" if revoked else "is not trusted"
    raise Refusal(f"{subject} is signed by key {signature.key_name}, which {standing}")
