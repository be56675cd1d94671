"""Which controller commands go to, and with which token."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path

from core.durable import write_durably
from core.errors import Refusal
from core.home import fleet_home

UNIX = "unix:"


class Choice:
    by_flag: str | None = None


@dataclass(frozen=True)
class Context:
    # `https://NAME`, or `unix:PATH`.
    url: str
    token: str
    # The controller's own authority, in PEM.
    authority: str | None = None

    @property
    def socket(self) -> Path | None:
        return Path(self.url.removeprefix(UNIX)) if self.url.startswith(UNIX) else None


@dataclass
class Contexts:
    selected: str | None = None
    known: dict[str, Context] = field(default_factory=dict)

    def named(self, name: str) -> Context:
        if name not in self.known:
            raise Refusal(f"there is no context {name!r}; see `fleet context list`")
        return self.known[name]


def _file() -> Path:
    return fleet_home() / "contexts.json"


def read_contexts() -> Contexts:
    try:
        stored = json.loads(_file().read_bytes())
        known = {name: Context(**each) for name, each in stored["known"].items()}
        return Contexts(stored["selected"], known)
    except FileNotFoundError:
        return Contexts()
    except (ValueError, KeyError, TypeError, AttributeError):
        raise Refusal(f"{_file()} is damaged; remove it and add the contexts again") from None


@contextmanager
def editing_contexts() -> Iterator[Contexts]:
    contexts = read_contexts()
    yield contexts
    _file().parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_durably(_file(), json.dumps(asdict(contexts), indent=2) + "\n")


def make_context(url: str, token: str, authority_file: Path | None) -> Context:
    url, token = url.strip().rstrip("/"), token.strip().removeprefix("\ufeff")
    if not url.startswith(UNIX):
        scheme, separator, rest = url.rpartition("://")
        if separator and scheme.lower() != "https":
            raise Refusal("a controller's address is https://NAME or unix:PATH")
        url = f"https://{rest}"
    if not (token and token.isascii() and token.isprintable() and " " not in token):
        raise Refusal("that is not a token: it is empty, or holds spaces or odd characters")
    return Context(url, token, authority_file.read_text("utf-8-sig") if authority_file else None)


def current_context() -> Context:
    """The flag beats the environment, which beats the selected context."""
    if Choice.by_flag:
        return read_contexts().named(Choice.by_flag)
    token = os.environ.get("FLEET_TOKEN")
    if url := os.environ.get("FLEET_URL"):
        if not token:
            raise Refusal("FLEET_URL is set, so FLEET_TOKEN must be too")
        authority = os.environ.get("FLEET_CA")
        return make_context(url, token, Path(authority) if authority else None)
    contexts = read_contexts()
    if not (name := os.environ.get("FLEET_CONTEXT") or contexts.selected):
        raise Refusal(
            "no controller is chosen; run `fleet lab up`, `fleet init` or `fleet context add`"
        )
    stored = contexts.named(name)
    if token:
        return Context(stored.url, make_context(stored.url, token, None).token, stored.authority)
    return stored
