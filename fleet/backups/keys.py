"""The key pair of backups. The controller needs only the public half."""

from pathlib import Path

from nacl.signing import SigningKey, VerifyKey

from core.durable import write_durably
from core.errors import Refusal
from fleet.backups.names import SECRET_KEY_FILE
from fleet.controller import Controller
from fleet.store.facts import read_fact, write_fact

PUBLIC_KEY = "backup-public-key"
_PREFIX = "fleet-backup-key-"


def recipient(controller: Controller, renew: bool = False) -> VerifyKey:
    """The first use makes the pair, and leaves the secret half for the operator to take away."""
    if renew and (former := controller.folder / SECRET_KEY_FILE).exists():
        raise Refusal(f"move {former} away first; the backups so far open only with it")
    with controller.write() as db:
        if (public := read_fact(db, PUBLIC_KEY)) is None or renew:
            key = SigningKey.generate()
            write_durably(controller.folder / SECRET_KEY_FILE, f"{_PREFIX}{bytes(key).hex()}\n")
            write_fact(db, PUBLIC_KEY, public := bytes(key.verify_key).hex())
    return VerifyKey(bytes.fromhex(public))


def read_secret_key(path: Path) -> SigningKey:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        text = file.read(1024).strip().lower()
    try:
        if text.startswith(_PREFIX):
            return SigningKey(bytes.fromhex(text.removeprefix(_PREFIX)))
    except ValueError:
        pass
    raise Refusal(f"{path} is not a backup key; give the controller's {SECRET_KEY_FILE}")
