"""Which controller commands go to, and with which token."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from urllib.parse import urlsplit

from core.durable import write_durably
from core.errors import Refusal
from core.home import fleet_home

UNIX = "unix:"
# Each of these beats the selected context, or a part of it.
OVERRIDES = ("FLEET_URL", "FLEET_TOKEN", "FLEET_CONTEXT")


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

    def select_new(self, name: str, context: Context) -> None:
        self.known[name], self.selected = context, name

    def require_free(self, name: str, url: str) -> None:
        """A context may hold the only copy of another controller's token."""
        if name in self.known and self.known[name].url != url:
            raise Refusal(
                f"the context {name} leads to {self.known[name].url}; "
                f"choose another name, or run `fleet context remove {name}`"
            )

    def forget(self, name: str) -> None:
        self.known.pop(name, None)
        if self.selected == name:
            self.selected = None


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


def context_names() -> list[str]:
    return list(read_contexts().known)


@contextmanager
def editing_contexts() -> Iterator[Contexts]:
    contexts = read_contexts()
    yield contexts
    _file().parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_durably(_file(), json.dumps(asdict(contexts), indent=2) + "\n")


def make_context(url: str, token: str, authority_file: Path | None) -> Context:
    authority = authority_file.read_text("utf-8-sig", "replace") if authority_file else None
    return Context(_address(url.strip()), _token(token), authority)


def _address(typed: str) -> str:
    if typed.startswith(UNIX):
        return typed
    with suppress(ValueError):
        url = urlsplit(typed if "://" in typed else f"https://{typed}")
        # The API's own address is as likely to be pasted as the controller's.
        is_plain = url.path.rstrip("/") in ("", "/v1") and not (url.query or url.username)
        if url.scheme == "https" and url.hostname and url.port != 0 and is_plain:
            return f"https://{url.netloc.lower()}"
    raise Refusal("a controller's address is https://NAME or unix:PATH")


def _token(typed: str) -> str:
    token = typed.strip().removeprefix("\ufeff")
    if not (token and token.isascii() and token.isprintable() and " " not in token):
        raise Refusal("that is not a token: it is empty, or holds spaces or odd characters")
    return token


def overrides() -> list[str]:
    return [name for name in OVERRIDES if os.environ.get(name)]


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
    return replace(stored, token=_token(token)) if token else stored
