"""A built image is a folder: the compressed disk, and a manifest that says what is on it."""

import hashlib
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field, ValidationError

from core.errors import Refusal

DISK_FILE = "disk.raw.zst"
MANIFEST_FILE = "manifest.json"
MAX_DISK_BYTES = 20 * 2**30  # Half of the smallest server's disk.
MAX_MANIFEST_BYTES = 2**20
# It must be a valid label at Hetzner.
VERSION_PATTERN = r"^[a-z0-9]([a-z0-9._-]{0,38}[a-z0-9])?$"

Sha256 = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
SiteLabel = Annotated[str, Field(pattern=r"^[a-z-]{1,40}\.sites\.fleet/[a-z0-9.-]{1,63}$")]


class DiskManifest(BaseModel):
    version: str = Field(pattern=VERSION_PATTERN)
    software_version: str = Field(max_length=40)
    variant: str = Field(max_length=40)
    disk_bytes: int = Field(gt=0, le=MAX_DISK_BYTES)
    disk_sha256: Sha256
    file_sha256: Sha256
    site_labels: dict[SiteLabel, Literal[""]] = Field(max_length=40)
    debian_packages: dict[str, str]
    # By the folder that holds them, then by name.
    python_packages: dict[str, dict[str, str]]


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_manifest(folder: Path) -> DiskManifest:
    try:
        (folder / DISK_FILE).stat()
        with (folder / MANIFEST_FILE).open("rb") as file:
            return DiskManifest.model_validate_json(file.read(MAX_MANIFEST_BYTES))
    except (OSError, ValidationError):
        raise Refusal(f"{folder} holds no built image; make one with `fleet image build`") from None
