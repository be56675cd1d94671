"""One attempt to hand an event to a webhook, signed as Standard Webhooks describes."""

import errno
import socket
import ssl
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from ipaddress import IPv4Network, ip_address
from pathlib import Path

import aiohttp
from standardwebhooks import Webhook as Signer

from core.policy.addresses import is_public
from fleet.events.feed import Envelope
from fleet.events.settings import EventSettings

USER_AGENT = "vezoft-fleet-webhooks"
NOT_PUBLIC = "its address is not a public one"


@dataclass(frozen=True)
class Target:
    url: str = field(repr=False)
    secrets: Sequence[str] = field(repr=False)


@cache
def _tls(ca_file: Path | None) -> ssl.SSLContext:
    return ssl.create_default_context(cafile=ca_file)


def open_session(
    settings: EventSettings, public_ranges: Sequence[IPv4Network]
) -> aiohttp.ClientSession:
    def public_socket(peer: aiohttp.AddrInfoType) -> socket.socket:
        # Checked for each address that is dialled: a name's answer can change at any time.
        family, kind, protocol, _, address = peer
        if not is_public(ip_address(address[0]), public_ranges):
            raise OSError(errno.EACCES, NOT_PUBLIC)
        return socket.socket(family, kind, protocol)

    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(
            ssl=_tls(settings.webhook_ca_file), socket_factory=public_socket, limit=0
        ),
        timeout=aiohttp.ClientTimeout(total=settings.webhook_timeout_s),
        cookie_jar=aiohttp.DummyCookieJar(),
        headers={"User-Agent": USER_AGENT, "Content-Type": "application/json"},
    )


async def send(
    session: aiohttp.ClientSession, target: Target, event: Envelope, now: datetime
) -> str | None:
    """Why the event was not taken, or None. The reason quotes neither the URL nor the receiver."""
    body = event.model_dump_json().encode()
    signatures = (Signer(secret).sign(event.id, now, body) for secret in target.secrets)
    headers = {
        "webhook-id": event.id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": " ".join(signatures),
    }
    try:
        async with session.post(
            target.url, data=body, headers=headers, allow_redirects=False
        ) as reply:
            return None if 200 <= reply.status < 300 else f"it answered with status {reply.status}"
    except TimeoutError:
        return "it did not answer in time"
    except aiohttp.ClientSSLError:
        return "its certificate or TLS set-up was refused"
    except aiohttp.ClientConnectorDNSError:
        return "its name cannot be resolved"
    except aiohttp.ClientConnectorError as error:
        return NOT_PUBLIC if NOT_PUBLIC in str(error.os_error) else "it cannot be connected to"
    except aiohttp.ClientError:
        return "it broke off, or did not answer in HTTP"
