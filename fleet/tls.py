"""Which certificate the controller presents: its own to machines, a public one to browsers."""

import logging
import ssl
from functools import lru_cache
from pathlib import Path
from urllib.parse import urlsplit

from core.errors import Refusal
from fleet.certificates import issue_server_certificate
from fleet.settings import Settings

log = logging.getLogger(__name__)


def _presenting(path: Path) -> ssl.SSLContext:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(path, password="")
    except OSError as error:
        raise Refusal(
            f"{path} must hold a key and its certificate chain, in PEM: {error}"
        ) from None
    return context


def server_context(folder: Path, settings: Settings) -> ssl.SSLContext:
    own = _presenting(issue_server_certificate(folder, settings.host))
    if settings.public is None:
        return own
    name, path = urlsplit(settings.public.url).hostname, folder / settings.public.certificate
    latest = _presenting(path)

    @lru_cache(1)
    def read(_changed_at: int) -> ssl.SSLContext:
        return _presenting(path)

    def choose(connection: ssl.SSLSocket | ssl.SSLObject, asked: str | None, _: object) -> None:
        nonlocal latest
        if asked and asked.lower() == name:
            try:
                latest = read(path.stat().st_mtime_ns)
            except (OSError, Refusal) as error:
                log.warning("keeping the earlier certificate: %s", error)
            connection.context = latest

    own.sni_callback = choose
    return own
