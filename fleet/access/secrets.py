"""Setting a provider's secret."""

from core.errors import Refusal
from fleet.controller import Controller
from fleet.journal.chain import record
from fleet.settings import token_name
from fleet.store.database import Transaction

MAX_SECRET_LENGTH = 16_384


def known_secrets(controller: Controller) -> dict[str, str]:
    tokens = {
        token_name(project): f"a read-and-write API token of the Hetzner project {project}"
        for project in controller.clouds
    }
    return tokens | {
        name: what for each in controller.subjects for name, what in each.secrets.items()
    }


def set_secret(db: Transaction, actor: str, typed_name: str, typed_value: str) -> str:
    name = typed_name.strip().upper().replace("-", "_")
    if name not in (known := known_secrets(db.controller)):
        raise Refusal(f"that is not a secret's name; choose from {', '.join(known)}")
    value = typed_value.removeprefix("\ufeff").replace("\r\n", "\n").strip()
    if not value or len(value) > MAX_SECRET_LENGTH:
        raise Refusal(f"{name} must hold between 1 and {MAX_SECRET_LENGTH} characters")
    is_pem = value.startswith("-----BEGIN")
    # It will go into a header, and a library's complaint about a bad one would quote it.
    if not value.isascii() or not (is_pem or (value.isprintable() and " " not in value)):
        raise Refusal(f"{name} holds a space, a line break or a non-ASCII character; copy it again")
    db.controller.vault.put(db, name, value)
    record(db, actor, "secret.set", None, name)
    return name
