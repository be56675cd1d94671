"""Key pairs on the signing machine's disk."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from core.durable import write_durably
from core.errors import Refusal
from updater.minisign import MAX_TEXT_BYTES, PublicKey, SecretKey, generate_key, needs_password

SECRET_KEY_FILE = "release.key"
PUBLIC_KEY_FILE = "release.pub"


def require_no_keys(folder: Path) -> None:
    for name in (SECRET_KEY_FILE, PUBLIC_KEY_FILE):
        if (folder / name).exists():
            raise Refusal(f"{folder / name} exists and is never overwritten; name another folder")


def write_key_pair(folder: Path, password: str | None = None) -> PublicKey:
    require_no_keys(folder)
    key = generate_key()
    folder.mkdir(parents=True, exist_ok=True)
    write_durably(folder / SECRET_KEY_FILE, key.encode(password))
    write_durably(folder / PUBLIC_KEY_FILE, key.public.encode(), mode=0o644)
    return key.public


def read_public_key(path: Path) -> PublicKey:
    with _key_text(path) as text:
        return PublicKey.parse(text)


def read_secret_key(path: Path, ask_password: Callable[[], str] | None = None) -> SecretKey:
    with _key_text(path) as text:
        password = ask_password() if ask_password and needs_password(text) else None
        return SecretKey.parse(text, password)


@contextmanager
def _key_text(path: Path) -> Iterator[str]:
    """Yield the file's text; whatever is wrong with it is refused with the file's name."""
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            text = file.read(MAX_TEXT_BYTES)
        yield text
    except OSError as error:
        raise Refusal(f"cannot read {path}: {error.strerror}") from error
    except Refusal as refusal:
        raise Refusal(f"{path}: {refusal}") from refusal
