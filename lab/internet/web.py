"""One web server for all of the lab's sites: HTTP/1.1, HTTP/2 and WebSocket, plain and TLS."""

import ssl
from collections.abc import Iterable, Mapping
from functools import lru_cache
from ipaddress import IPv4Address
from typing import Any

import trustme
from hypercorn.config import Config

from lab.internet.log import OutsideLog
from lab.internet.resolver import spellings
from lab.services import AsgiApp


class Sites:
    """Logs each request and passes it to the app for its host name."""

    def __init__(self, apps: Mapping[str, AsgiApp], default: AsgiApp, log: OutsideLog) -> None:
        self._apps = apps
        self._default = default
        self._log = log

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] == "lifespan":
            await receive()
            await send({"type": "lifespan.startup.complete"})
            return
        host = dict(scope["headers"]).get(b"host", b"").decode("latin-1")
        name = host.partition(":")[0].lower().removesuffix(".")
        self._log.add(
            event="request",
            host=name,
            client=scope["client"][0],
            server=scope["server"][0],
            scheme=scope["scheme"],
            version=scope["http_version"],
            method=scope.get("method", "GET"),
            path=scope["path"],
        )
        known = (self._apps[entry] for entry in spellings(name) if entry in self._apps)
        await next(known, self._default)(scope, receive, send)


class WebServer(Config):
    """Has a certificate for whatever name a client asks for, and logs that it asked."""

    keep_alive_timeout = 120
    backlog = 1024
    loglevel = "WARNING"

    def __init__(self, addresses: Iterable[IPv4Address], ca: trustme.CA, log: OutsideLog) -> None:
        hosts = list(addresses)
        self.bind = [f"{address}:443" for address in hosts]
        self.insecure_bind = [f"{address}:80" for address in hosts]
        self._ca = ca
        self._hellos = log
        self._context_for = lru_cache(maxsize=1024)(self._make_context)

    @property
    def ssl_enabled(self) -> bool:
        return True

    def create_ssl_context(self) -> ssl.SSLContext:
        context = self._make_context("nameless.invalid")
        context.sni_callback = self._choose_certificate
        return context

    def _choose_certificate(self, connection: Any, name: str | None, _: object) -> None:
        self._hellos.add(event="hello", host=name or "")
        if name:
            connection.context = self._context_for(name)

    def _make_context(self, name: str) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.set_alpn_protocols(["h2", "http/1.1"])
        self._ca.issue_cert(name).configure_cert(context)
        return context
