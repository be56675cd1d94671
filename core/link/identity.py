"""A machine's own key, and the folder that belongs to this life of its disk."""

import hashlib
import shutil
from dataclasses import dataclass
from pathlib import Path

from nacl.signing import SigningKey

from core.durable import write_durably


@dataclass(frozen=True)
class Host:
    """What the operating system knows of the server."""

    instance_id: str
    ssh_host_key: str

    @classmethod
    def read(cls) -> "Host":
        algorithm, key, *_ = Path("/etc/ssh/ssh_host_ed25519_key.pub").read_text().split()
        return cls(
            Path("/var/lib/cloud/data/instance-id").read_text().strip(), f"{algorithm} {key}"
        )


def own_folder(state_dir: Path, machine_id: str, host: Host) -> Path:
    """A clone has another instance id, so it loses its original's key and unsent reports."""
    name = hashlib.sha256(f"{machine_id}\n{host.instance_id}".encode()).hexdigest()[:16]
    folder = state_dir / "link" / name
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    for other in folder.parent.iterdir():
        if other != folder:
            shutil.rmtree(other)
    return folder


def own_key(folder: Path) -> SigningKey:
    path = folder / "identity.key"
    if not path.exists():
        write_durably(path, bytes(SigningKey.generate()))
    return SigningKey(path.read_bytes())
