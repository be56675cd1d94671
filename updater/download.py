"""Fetches a file from the controller, which is not trusted to end, or to hurry."""

import socket
import ssl
import threading
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from http import HTTPStatus
from http.client import HTTPException, HTTPSConnection
from urllib.parse import urlsplit

CHUNK_BYTES = 1024 * 1024
SILENCE_TIMEOUT_S = 30


class Unavailable(Exception):
    """The controller is away, busy or slow. That says nothing about the release."""


def download(
    url: str, tls: ssl.SSLContext, headers: Mapping[str, str], deadline_s: float
) -> Iterator[bytes]:
    """Follows no redirect and no proxy setting. The caller bounds the length."""
    parts = urlsplit(url)
    connection = HTTPSConnection(
        parts.netloc, timeout=min(SILENCE_TIMEOUT_S, deadline_s), context=tls
    )
    late = threading.Event()

    def cut(line: socket.socket) -> None:
        late.set()
        with suppress(OSError):
            socket.socket.shutdown(line, socket.SHUT_RDWR)

    try:
        with closing(connection):
            connection.request("GET", parts.path, headers=dict(headers))
            # A timer, because a sender that drips bytes never trips the socket's timeout.
            timer = threading.Timer(deadline_s, cut, [connection.sock])
            timer.daemon = True
            timer.start()
            try:
                yield from _body(connection)
            finally:
                timer.cancel()
    except (OSError, HTTPException) as error:
        if not late.is_set():
            raise Unavailable(f"the download broke off ({type(error).__name__})") from error
    if late.is_set():
        raise Unavailable(f"the download took longer than {deadline_s:g} s")


def _body(connection: HTTPSConnection) -> Iterator[bytes]:
    with connection.getresponse() as response:
        if response.status != HTTPStatus.OK:
            raise Unavailable(f"the controller answered the download with {response.status}")
        while chunk := response.read(CHUNK_BYTES):
            yield chunk
        if response.length:
            raise Unavailable("the download was cut short")
