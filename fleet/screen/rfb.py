"""Keeps a watcher's keys and clicks from a VNC server (RFC 6143), whatever its viewer sends."""

from core.errors import Refusal

_VERSION = b"RFB 003.008\n"
# The version, the security type None, and "share the desktop".
_OPENING = _VERSION + b"\x01\x01"
_MAX_MESSAGE_BYTES = 1 << 20

_SET_ENCODINGS, _CUT_TEXT, _FENCE = 2, 6, 248
# By message type: the bytes before any part of variable length.
_LOOKING = {0: 20, _SET_ENCODINGS: 4, 3: 10, 150: 10, _FENCE: 9}
_ACTING = {4: 8, 5: 6, _CUT_TEXT: 8, 255: 12}
_HEAD_BYTES = _LOOKING | _ACTING


class WatchOnly:
    def __init__(self) -> None:
        self._opening = _OPENING
        self._waiting = bytearray()

    def feed(self, data: bytes) -> bytes:
        """Return what may go on to the server."""
        passed, data = data[: len(self._opening)], data[len(self._opening) :]
        if not self._opening.startswith(passed):
            raise Refusal("the viewer must speak RFB 3.8 and share the desktop")
        self._opening = self._opening[len(passed) :]
        self._waiting += data
        allowed = bytearray(passed)
        while self._waiting and len(self._waiting) >= (length := _length(self._waiting)):
            if self._waiting[0] in _LOOKING:
                allowed += self._waiting[:length]
            del self._waiting[:length]
        return bytes(allowed)


def _length(message: bytearray) -> int:
    """Of the first message, or of its head while that is incomplete."""
    if (head := _HEAD_BYTES.get(message[0])) is None:
        raise Refusal(f"a watcher may not send VNC messages of type {message[0]}")
    if len(message) < head:
        return head
    rest = 0
    if message[0] == _SET_ENCODINGS:
        rest = 4 * int.from_bytes(message[2:4])
    elif message[0] == _FENCE:
        rest = message[8]
    elif message[0] == _CUT_TEXT:
        # The extended clipboard marks its messages by a negative length.
        rest = abs(int.from_bytes(message[4:8], signed=True))
    if rest > _MAX_MESSAGE_BYTES:
        raise Refusal("a VNC message may hold at most 1 MiB")
    return head + rest
