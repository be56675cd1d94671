"""ClientHellos: OpenSSL's own, and made-up ones."""

import ssl
from contextlib import suppress

ENCRYPTED_HELLO = (0xFE0D, bytes(200))


def openssl_hello(name):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    outgoing = ssl.MemoryBIO()
    with suppress(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), outgoing, server_hostname=name).do_handshake()
    return outgoing.read()


def sized(width, content):
    return len(content).to_bytes(width) + content


def server_name(*names):
    return 0, sized(2, b"".join(b"\0" + sized(2, name) for name in names))


def hello(*extensions, record_bytes=16384):
    listed = b"".join(kind.to_bytes(2) + sized(2, content) for kind, content in extensions)
    body = b"\3\3" + bytes(32) + sized(1, bytes(32)) + sized(2, b"\x13\1") + b"\1\0"
    message = b"\1" + sized(3, body + sized(2, listed))
    return b"".join(
        b"\x16\3\1" + sized(2, message[start : start + record_bytes])
        for start in range(0, len(message), record_bytes)
    )


def hello_for(name):
    return hello(server_name(name.encode()))
