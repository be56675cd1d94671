"""The two documents that are signed: a release's manifest, and a change of the trusted keys."""

import platform
import sys
from datetime import datetime
from enum import StrEnum
from typing import Annotated, Literal

from pydantic import AwareDatetime, BaseModel, Field

from updater.versions import VERSION_PATTERN

MANIFEST_FILE = "manifest.json"
KEY_CHANGE_FILE = "keys.json"
SIGNATURE_SUFFIX = ".minisig"

MAX_DOCUMENT_BYTES = 64 * 1024
MAX_ARCHIVE_BYTES = 2 * 1024**3
MAX_UNPACKED_BYTES = 8 * 1024**3
MAX_ENTRIES = 200_000
MAX_NOTE_CHARACTERS = 1000
MAX_TRUSTED_KEYS = 16

Version = Annotated[str, Field(pattern=VERSION_PATTERN)]


class Product(StrEnum):
    COMPUTER = "computer"
    GATEWAY = "gateway"


def this_platform() -> str:
    """What compiled wheels depend on."""
    return f"{sys.platform}-{platform.machine()}-{sys.implementation.cache_tag}"


class Archive(BaseModel):
    """Everything that one product needs, as a zstd-compressed tar file."""

    file: str = Field(pattern=r"^[a-z0-9][a-z0-9._-]{0,99}\.tar\.zst$")
    platform: str = Field(max_length=100)
    sha256: str = Field(pattern=r"^[0-9a-f]{64}$")
    size: int = Field(gt=0, le=MAX_ARCHIVE_BYTES)
    unpacked_size: int = Field(ge=0, le=MAX_UNPACKED_BYTES)
    entries: int = Field(ge=0, le=MAX_ENTRIES)


class Manifest(BaseModel):
    # The kind is signed too, so that neither document can pass for the other.
    kind: Literal["fleet-release-1"]
    version: Version
    created: AwareDatetime
    expires: AwareDatetime
    note: str = Field(default="", max_length=MAX_NOTE_CHARACTERS)
    # Keyed by Product; a product that a later release adds is passed over.
    products: dict[str, Archive] = Field(min_length=1)

    def has_expired(self, now: datetime) -> bool:
        return now >= self.expires


class KeyChange(BaseModel):
    kind: Literal["fleet-keys-1"]
    created: AwareDatetime
    #: The whole new set. A key that is left out is revoked for good.
    trusted: list[str] = Field(min_length=1, max_length=MAX_TRUSTED_KEYS)
    #: Releases forged with a stolen key. A machine that runs one may go to a lower version.
    disowned: list[Version] = []
