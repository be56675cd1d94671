"""A release folder on the machines that build and sign it."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from core.durable import write_durably
from core.errors import Refusal
from updater import archives, trust
from updater.manifest import (
    KEY_CHANGE_FILE,
    MANIFEST_FILE,
    MAX_DOCUMENT_BYTES,
    MAX_NOTE_CHARACTERS,
    MAX_TRUSTED_KEYS,
    SIGNATURE_SUFFIX,
    KeyChange,
    Manifest,
    Product,
)
from updater.minisign import PublicKey, SecretKey

DEFAULT_LIFETIME = timedelta(days=180)


@dataclass(frozen=True)
class SignedFile:
    text: str
    signature: str


def require_empty(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise Refusal(f"{folder} is not an empty folder; name a new one")


def build(
    folder: Path,
    payloads: Mapping[Product, Path],
    *,
    version: str,
    platform: str,
    now: datetime,
    lifetime: timedelta = DEFAULT_LIFETIME,
    note: str = "",
) -> Manifest:
    if len(note) > MAX_NOTE_CHARACTERS:
        raise Refusal(f"a release's note may hold at most {MAX_NOTE_CHARACTERS} characters")
    require_empty(folder)
    folder.mkdir(parents=True, exist_ok=True)
    created = now.replace(microsecond=0)
    manifest = Manifest(
        kind="fleet-release-1",
        version=version,
        created=created,
        expires=created + lifetime,
        note=note,
        products={
            product: archives.pack(payload, folder / f"{product}-{version}.tar.zst", platform)
            for product, payload in payloads.items()
        },
    )
    write_durably(folder / MANIFEST_FILE, manifest.model_dump_json(indent=2) + "\n", mode=0o644)
    return manifest


def sign(folder: Path, key: SecretKey) -> Manifest:
    text = read_signed(folder / MANIFEST_FILE).text
    manifest = trust.parse_document(Manifest, text)
    check_archives(folder, manifest)
    _write_signature(folder / MANIFEST_FILE, text, key, f"fleet release {manifest.version}")
    return manifest


def verify(folder: Path, keys: trust.Keyring, now: datetime) -> trust.VerifiedManifest:
    signed = read_signed(folder / MANIFEST_FILE)
    verified = trust.verify(signed.text, signed.signature, keys, now)
    check_archives(folder, verified.manifest)
    return verified


def write_key_change(
    folder: Path, key: SecretKey, trusted: list[PublicKey], disowned: list[str], now: datetime
) -> None:
    if len(trusted) > MAX_TRUSTED_KEYS:
        raise Refusal(f"at most {MAX_TRUSTED_KEYS} keys can be trusted at a time")
    require_empty(folder)
    folder.mkdir(parents=True, exist_ok=True)
    change = KeyChange(
        kind="fleet-keys-1", created=now, trusted=list(map(str, trusted)), disowned=disowned
    )
    text = change.model_dump_json(indent=2) + "\n"
    write_durably(folder / KEY_CHANGE_FILE, text, mode=0o644)
    _write_signature(folder / KEY_CHANGE_FILE, text, key, "fleet change of keys")


def read_signed(path: Path) -> SignedFile:
    """A document exactly as it is stored, with its signature if it has one."""
    if not path.is_file():
        raise Refusal(f"{path} does not exist; name a folder made by `fleet release build`")
    signature = _signature_path(path)
    return SignedFile(
        _read(path, "utf-8"), _read(signature, "utf-8-sig") if signature.is_file() else ""
    )


def check_archives(folder: Path, manifest: Manifest) -> None:
    for archive in manifest.products.values():
        if not (folder / archive.file).is_file():
            raise Refusal(f"{archive.file} is listed in the manifest but missing from {folder}")
        archives.check_file(folder / archive.file, archive)


def _read(path: Path, encoding: str) -> str:
    if path.stat().st_size > MAX_DOCUMENT_BYTES:
        raise Refusal(f"{path} is over the limit of {MAX_DOCUMENT_BYTES} bytes")
    try:
        return path.read_bytes().decode(encoding)
    except UnicodeDecodeError as error:
        raise Refusal(f"{path} was altered: it is not UTF-8 text") from error


def _write_signature(path: Path, text: str, key: SecretKey, comment: str) -> None:
    write_durably(_signature_path(path), key.sign(text.encode(), comment).encode(), mode=0o644)


def _signature_path(path: Path) -> Path:
    return path.with_name(path.name + SIGNATURE_SUFFIX)
