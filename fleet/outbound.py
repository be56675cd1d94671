"""HTTP to addresses that customers and employees choose. Only public ones are ever dialled."""

import errno
import socket
import ssl
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from ipaddress import IPv4Network, ip_address
from pathlib import Path

import aiohttp
from yarl import URL

from core.errors import Refusal
from core.policy.addresses import is_public
from core.policy.sites import WEB_PORTS, normalise_name

MAX_URL_CHARS = 4096
NOT_PUBLIC = "its address is not a public one"
FAILURES = (TimeoutError, aiohttp.ClientError)


def public_url(text: str, public_ranges: Sequence[IPv4Network]) -> URL:
    """An early, friendly check. The one that counts is made on every address that is dialled."""
    text = text.strip().removeprefix("\ufeff")
    try:
        url = URL(text if "://" in text else f"https://{text}")
        host = url.raw_host or ""
    except (ValueError, IndexError):
        host = ""
    if not host or url.scheme not in ("http", "https") or not text.isprintable():
        raise Refusal("that is not a web address; give one such as https://example.com/page")
    if len(text) > MAX_URL_CHARS:
        raise Refusal(f"a web address may have at most {MAX_URL_CHARS:,} characters")
    if not _may_be_public(host, public_ranges):
        raise Refusal(f"{host[:80]} is not a public name or address")
    return url.with_fragment(None)


def _may_be_public(host: str, public_ranges: Sequence[IPv4Network]) -> bool:
    with suppress(ValueError):
        return is_public(ip_address(host), public_ranges)
    with suppress(Refusal):
        return normalise_name(host) == host.removesuffix(".")
    return False


@cache
def _tls(ca_file: Path | None) -> ssl.SSLContext:
    return ssl.create_default_context(cafile=ca_file)


def _is_own_side_door(family: int, host: str, port: int) -> bool:
    """Dialled from inside, this host's own public address gets round the firewall before it."""
    with socket.socket(family) as trial, suppress(OSError):
        trial.bind((host, 0))
        return port not in WEB_PORTS
    return False


def public_session(
    public_ranges: Sequence[IPv4Network],
    user_agent: str,
    timeout_s: float,
    ca_file: Path | None = None,
) -> aiohttp.ClientSession:
    """It keeps no cookies, and takes no proxy or login from the environment."""

    def public_socket(peer: aiohttp.AddrInfoType) -> socket.socket:
        # Checked for each address that is dialled: a name's answer can change at any time.
        family, kind, protocol, _, (host, port, *_) = peer
        address = ip_address(host)
        vouched_for = any(address in block for block in public_ranges)
        if not vouched_for and (not is_public(address) or _is_own_side_door(family, host, port)):
            raise OSError(errno.EACCES, NOT_PUBLIC)
        return socket.socket(family, kind, protocol)

    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(ssl=_tls(ca_file), socket_factory=public_socket, limit=0),
        timeout=aiohttp.ClientTimeout(total=timeout_s),
        cookie_jar=aiohttp.DummyCookieJar(),
        headers={"User-Agent": user_agent, "Accept-Encoding": "gzip, deflate"},
    )


async def read_up_to(reply: aiohttp.ClientResponse, max_bytes: int) -> bytes:
    """The start of the body, decompressed. The rest is never fetched or unpacked."""
    body = bytearray()
    while len(body) < max_bytes and (chunk := await reply.content.read(max_bytes - len(body))):
        body += chunk
    return bytes(body)


def explain(failure: Exception) -> str:
    """Why one of `FAILURES` happened, quoting neither the URL nor the other end."""
    match failure:
        case TimeoutError():
            return "it did not answer in time"
        case aiohttp.ClientSSLError():
            return "its certificate or TLS set-up was refused"
        case aiohttp.ClientConnectorDNSError():
            return "its name cannot be resolved"
        case aiohttp.ClientConnectorError() if NOT_PUBLIC in str(failure.os_error):
            return NOT_PUBLIC
        case aiohttp.ClientConnectorError():
            return "it cannot be connected to"
    return "it broke off, or its answer is malformed"
