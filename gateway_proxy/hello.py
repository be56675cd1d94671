"""Reads the server name out of a TLS ClientHello, however it is cut into records and segments."""

from core.policy.refusals import Reason
from gateway_proxy.denial import Denied, named

MAX_HELLO_BYTES = 32 * 1024
MAX_RECORD_BYTES = 16 * 1024

_HANDSHAKE_RECORD = 22
_CLIENT_HELLO = 1
_SERVER_NAME = 0
_HIDDEN_NAME = frozenset({0xFE0D, 0xFFCE})  # Encrypted ClientHello, and ESNI before it.
_ALERTS = {
    Reason.MALFORMED: 50,  # decode_error
    Reason.NO_NAME: 112,  # unrecognized_name
    Reason.BAD_NAME: 112,
    Reason.UNRESOLVED: 80,  # internal_error
    Reason.UNREACHABLE: 80,
}
_ACCESS_DENIED = 49


def alert(reason: Reason) -> bytes:
    return b"\x15\x03\x03\x00\x02\x02" + bytes([_ALERTS.get(reason, _ACCESS_DENIED)])


class HelloReader:
    """Each record is read once, so a hello sent a byte at a time costs no more than its length."""

    __slots__ = ("_message", "_next_record")

    def __init__(self) -> None:
        self._next_record = 0
        self._message = b""

    def read(self, received: bytes) -> str | None:
        """Given all that has arrived so far: the name, or None until the hello is whole."""
        while (start := self._next_record) < len(received):
            if received[start] != _HANDSHAKE_RECORD:
                raise Denied(Reason.MALFORMED)
            if len(received) < start + 5:
                return None
            size = received[start + 3] << 8 | received[start + 4]
            if received[start + 1] != 3 or not 0 < size <= MAX_RECORD_BYTES:
                raise Denied(Reason.MALFORMED)
            if len(received) < start + 5 + size:
                return None
            self._next_record = start + 5 + size
            message = self._message + received[start + 5 : self._next_record]
            if len(message) >= 4:
                whole = 4 + int.from_bytes(message[1:4])
                if message[0] != _CLIENT_HELLO or not len(message) <= whole <= MAX_HELLO_BYTES:
                    raise Denied(Reason.MALFORMED)
                if len(message) == whole:
                    return _server_name(message)
            self._message = message
        return None


def _server_name(hello: bytes) -> str:
    names = None
    hidden = False
    end = len(hello)
    try:
        at = 39 + hello[38]  # Past the header, version, random and session id.
        at += 2 + (hello[at] << 8 | hello[at + 1])  # Cipher suites.
        at += 1 + hello[at]  # Compression methods.
        if at == end:
            raise Denied(Reason.NO_NAME)
        if at + 2 + (hello[at] << 8 | hello[at + 1]) != end:
            raise Denied(Reason.MALFORMED)
        at += 2
        while at < end:
            kind = hello[at] * 256 + hello[at + 1]
            following = at + 4 + hello[at + 2] * 256 + hello[at + 3]
            if kind == _SERVER_NAME:
                if names is not None:
                    raise Denied(Reason.MALFORMED)
                names = hello[at + 4 : following]
            elif kind in _HIDDEN_NAME:
                hidden = True
            at = following
    except IndexError:
        raise Denied(Reason.MALFORMED) from None
    if at != end:
        raise Denied(Reason.MALFORMED)
    if names is None:
        raise Denied(Reason.ENCRYPTED_HELLO if hidden else Reason.NO_NAME)
    # Exactly one host name: of two, the site might heed the one that was not judged.
    size = len(names) - 5
    if size < 0 or int.from_bytes(names[:5]) != (size + 3) << 24 | size:
        raise Denied(Reason.MALFORMED)
    name = named(names[5:])
    if hidden:
        raise Denied(Reason.ENCRYPTED_HELLO, name)
    return name
