"""Where each HTTP/1 message ends, and which site a request is for.

Messages pass through as they are, so the site must find the same boundaries as the gateway:
a request that could be read in two ways is refused. Responses are read leniently; one whose end is
unclear lasts until the site closes, and no request follows it.
"""

import re
from dataclasses import dataclass
from enum import Enum, auto

from core.policy.refusals import Reason
from gateway_proxy.denial import Denied, named

MAX_HEAD_BYTES = 128 * 1024
MAX_LINE_BYTES = 4096
UNTIL_CLOSED = 1 << 62

_TOKEN = rb"[!#$%&'*+.^_`|~0-9A-Za-z-]++"
_TEXT = rb"[^\x00-\x08\x0a-\x1f\x7f]*+"
_FIELD = _TOKEN + rb":" + _TEXT + rb"\r\n"
_REQUEST_LINE = re.compile(rb"(%b) ([^\x00-\x20\x7f]++) HTTP/1\.([01])\r\n" % _TOKEN)
_FIELDS = re.compile(rb"(?>(?:%b)*)\r\n" % _FIELD)
_STARTS_AS_METHOD = re.compile(rb"%b(?: |\Z)|\r\Z" % _TOKEN)
_HEAD_END = re.compile(rb"\n\r?\n")
_DECIDING_FIELD = re.compile(rb"\n(host|content-length|transfer-encoding|upgrade):([^\r\n]*)")
_UPGRADE_FIELD = re.compile(rb"(?<=\n)upgrade:.*\n", re.IGNORECASE)
_ABSOLUTE_TARGET = re.compile(rb"http://([^/?#]*)", re.IGNORECASE)
_AUTHORITY = re.compile(rb"([^:]*)(?::\d{0,5})?")
_STATUS_LINE = re.compile(rb"HTTP/1\.\d (\d{3})")
_CHUNK_SIZE = re.compile(rb"([0-9A-Fa-f]{1,16})[ \t]*(?:;%b)?\r\n" % _TEXT)
_TRAILER = re.compile(_FIELD)


class _Line(Enum):
    CHUNK_SIZE = auto()
    CHUNK_END = auto()
    TRAILER = auto()


class Body:
    """Follows a body to its end. The next `opaque` bytes may pass without being looked at."""

    __slots__ = ("_next_line", "opaque")

    def __init__(self, length: int | None) -> None:
        """A length of None means chunked."""
        self.opaque = length or 0
        self._next_line = _Line.CHUNK_SIZE if length is None else None

    @property
    def done(self) -> bool:
        return not self.opaque and self._next_line is None

    def take(self, data: bytes, at: int = 0) -> int:
        """How far `data` belongs to the body. Half a framing line is left to be offered again."""
        while True:
            step = min(self.opaque, len(data) - at)
            at += step
            self.opaque -= step
            if self.opaque or self._next_line is None:
                return at
            end = data.find(b"\n", at, at + MAX_LINE_BYTES) + 1
            if not end:
                if len(data) - at >= MAX_LINE_BYTES:
                    raise Denied(Reason.AMBIGUOUS_FRAMING)
                return at
            self._read_line(data[at:end])
            at = end

    def _read_line(self, line: bytes) -> None:
        if self._next_line is _Line.CHUNK_SIZE and (size := _CHUNK_SIZE.fullmatch(line)):
            self.opaque = int(size[1], 16)
            self._next_line = _Line.CHUNK_END if self.opaque else _Line.TRAILER
        elif self._next_line is _Line.CHUNK_END and line == b"\r\n":
            self._next_line = _Line.CHUNK_SIZE
        elif self._next_line is _Line.TRAILER and line == b"\r\n":
            self._next_line = None
        elif not (self._next_line is _Line.TRAILER and _is_harmless_trailer(line)):
            raise Denied(Reason.AMBIGUOUS_FRAMING)


def _is_harmless_trailer(line: bytes) -> bool:
    return bool(_TRAILER.fullmatch(line)) and not _DECIDING_FIELD.match(b"\n" + line.lower())


@dataclass(slots=True)
class Request:
    head: bytes
    method: bytes
    site: str
    body: Body
    wants_upgrade: bool


def head_size(received: bytes) -> int:
    """The length of the head that `received` begins with; 0 until it is whole."""
    if end := _HEAD_END.search(received, 0, MAX_HEAD_BYTES):
        return end.end()
    if len(received) >= MAX_HEAD_BYTES or not (
        received.startswith(b"HTTP/") or _STARTS_AS_METHOD.match(received)
    ):
        raise Denied(Reason.MALFORMED)
    return 0


def parse_request(head: bytes) -> Request:
    line = _REQUEST_LINE.match(head)
    if not line:
        raise Denied(Reason.MALFORMED)
    method, target, minor_version = line.groups()
    found = _DECIDING_FIELD.findall(head.lower())
    fields = dict(found)
    site = _site(fields.get(b"host", b"").strip(b" \t"))
    if len(fields) != len(found) or not _FIELDS.fullmatch(head, line.end()):
        raise Denied(Reason.AMBIGUOUS_FRAMING, site)
    if method.upper() == b"CONNECT":
        raise Denied(Reason.MALFORMED, site)
    if not target.startswith(b"/") and target != b"*":
        absolute = _ABSOLUTE_TARGET.match(target)
        if not absolute or _site(absolute[1]) != site:
            raise Denied(Reason.AMBIGUOUS_FRAMING, site)
    if len(fields) == 1:
        return Request(head, method, site, Body(0), False)
    body = _request_body(fields, minor_version, site)
    if b"h2c" in fields.get(b"upgrade", b""):
        # HTTP/2 would carry further requests unjudged. Unasked, the site answers in HTTP/1.1.
        return Request(_UPGRADE_FIELD.sub(b"", head), method, site, body, False)
    return Request(head, method, site, body, b"upgrade" in fields)


def _site(authority: bytes) -> str:
    host = _AUTHORITY.fullmatch(authority)
    return named(host[1] if host else authority)


def _request_body(fields: dict[bytes, bytes], minor_version: bytes, site: str) -> Body:
    coding, length = fields.get(b"transfer-encoding"), fields.get(b"content-length")
    if coding is None:
        if (size := 0 if length is None else _length(length)) is not None:
            return Body(size)
    elif length is None and minor_version == b"1" and coding.strip(b" \t") == b"chunked":
        return Body(None)
    raise Denied(Reason.AMBIGUOUS_FRAMING, site)


def _length(value: bytes) -> int | None:
    digits = value.strip(b" \t")
    return int(digits) if digits.isdigit() and len(digits) <= 18 else None


def parse_response(head: bytes, method: bytes) -> tuple[int, Body]:
    """The status, and the body that follows this head in answer to that method."""
    line = _STATUS_LINE.match(head)
    if not line:
        return 200, Body(UNTIL_CLOSED)
    status = int(line[1])
    if status < 200 or status in (204, 304) or method == b"HEAD":
        return status, Body(0)
    lengths = set()
    for name, value in _DECIDING_FIELD.findall(head.lower()):
        if name == b"transfer-encoding":
            return status, Body(None if value.rstrip().endswith(b"chunked") else UNTIL_CLOSED)
        if name == b"content-length":
            lengths.add(_length(value))
    length = lengths.pop() if len(lengths) == 1 else None
    return status, Body(UNTIL_CLOSED if length is None else length)
