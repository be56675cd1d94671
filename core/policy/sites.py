"""Site names: what a person may list, what may come off the wire, and which entry decides.

An entry is `name`, or `*.name` for everything below it (not the name itself). Entries and names
are compared in one spelling only: lower-case ASCII with no final dot.
"""

import re
from collections.abc import Container
from dataclasses import dataclass
from enum import StrEnum
from urllib.parse import urlsplit

import idna

from core.errors import Refusal

MAX_NAME_LENGTH = 253
MAX_TYPED_LENGTH = 8192
WEB_PORTS = (80, 443)

# A last label that begins with a letter rules out every spelling of an IPv4 address.
_NAME = re.compile(rb"(?:[a-z0-9_-]{1,63}\.)*[a-z][a-z0-9-]{0,62}")
_ADDRESS = re.compile(r".*:.*|(?:(?:\d+|0x[0-9a-f]*)\.)*(?:\d+|0x[0-9a-f]*)\.?")
_LOCAL_ENDINGS = frozenset(
    {"alt", "arpa", "corp", "home", "internal", "intranet", "lan", "local", "localdomain"}
    | {"localhost", "onion", "private"}
)


class Access(StrEnum):
    OPEN = "open"
    DAEMON_ONLY = "daemon_only"
    UNLISTED = "unlisted"


@dataclass(frozen=True, slots=True)
class Decision:
    access: Access
    entry: str | None


def wire_name(raw: bytes) -> str | None:
    """The name in a hello, Host header or DNS question; None unless it is a plain host name."""
    name = raw.lower().removesuffix(b".")
    return name.decode() if len(name) <= MAX_NAME_LENGTH and _NAME.fullmatch(name) else None


def deciding_entry(name: str, entries: Container[str]) -> str | None:
    """The most specific entry that covers a name from `wire_name` or `normalise_name`."""
    if name in entries:
        return name
    while name := name.partition(".")[2]:
        if (wildcard := f"*.{name}") in entries:
            return wildcard
    return None


def decide(name: str, sites: Container[str], daemon_sites: Container[str]) -> Decision:
    """A site that is for the daemon alone stays so, whatever else covers it."""
    if entry := deciding_entry(name, daemon_sites):
        return Decision(Access.DAEMON_ONLY, entry)
    if entry := deciding_entry(name, sites):
        return Decision(Access.OPEN, entry)
    return Decision(Access.UNLISTED, None)


def normalise_entry(typed: str) -> str:
    """The entry that a person means by a name, a wildcard or a pasted URL."""
    if len(typed) > MAX_TYPED_LENGTH:
        raise Refusal(f"a site can be at most {MAX_TYPED_LENGTH} characters, even as a URL")
    try:
        host = _typed_host(typed.strip().removeprefix("\ufeff"))
        return _public_entry(_ascii_host(host))
    except ValueError as error:
        raise Refusal(f"{typed[:100]!r} is not a site: {error}") from error


def normalise_name(typed: str) -> str:
    """As `normalise_entry`, where one host is meant."""
    entry = normalise_entry(typed)
    if entry.startswith("*."):
        raise Refusal(f"{entry} is a wildcard; give one name, such as www{entry[1:]}")
    return entry


def _typed_host(text: str) -> str:
    # Browsers and libraries disagree about where the host ends in text that holds these.
    if re.search(r"[\s\\\x00-\x1f]", text):
        raise ValueError("it holds a space, a backslash or a control character")
    has_scheme = re.match(r"(?:[A-Za-z][A-Za-z0-9+.-]*:)?//", text)
    url = urlsplit(text if has_scheme else f"//{text}")
    if url.scheme not in ("", "http", "https", "ws", "wss"):
        raise ValueError("the gateway carries only HTTP and HTTPS")
    if "@" in url.netloc and not has_scheme:
        raise ValueError("give the name alone, without what comes before the @")
    host_and_port = url.netloc.rpartition("@")[2]
    if host_and_port.count(":") > 1:
        raise ValueError("IP addresses cannot be listed; give the site's name")
    if url.port not in (None, *WEB_PORTS):
        raise ValueError("the gateway carries only ports 80 and 443")
    return host_and_port.partition(":")[0]


def _ascii_host(host: str) -> str:
    labels = idna.uts46_remap(host, std3_rules=False).split(".")
    return ".".join(label if label.isascii() else idna.alabel(label).decode() for label in labels)


def _public_entry(host: str) -> str:
    prefix = "*." if host.startswith("*.") else ""
    below = host.removeprefix(prefix)
    if _ADDRESS.fullmatch(below):
        raise ValueError("IP addresses cannot be listed; give the site's name")
    if "*" in below:
        raise ValueError("a wildcard is written *.example.com")
    name = wire_name(below.encode())
    if name is None or any(part[0] == "-" or part[-1] == "-" for part in name.split(".")):
        raise ValueError("give a name such as example.com, *.example.com or a URL")
    if "." not in name or name.rpartition(".")[2] in _LOCAL_ENDINGS:
        raise ValueError("local, internal and top-level names cannot be listed")
    return prefix + name
