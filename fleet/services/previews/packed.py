"""Archives and compressed files, which would hide their contents from the outbound filter."""

import gzip
import re
import zlib
from io import BytesIO
from pathlib import PurePosixPath

_GZIP = b"\x1f\x8b"
_PACKED = re.compile(
    rb"""
    \x1f[\x8b\x9d]          # gzip, compress
    | PK(?:\x03\x04|\x07\x08)  # zip, and with it office documents and Java's archives
    | BZh[1-9]1AY | \xfd7zXZ | \x28\xb5\x2f\xfd | \x04\x22\x4d\x18 | LZIP\x01  # bzip2 to lzip
    | 7z\xbc\xaf | Rar!\x1a | MSCF\0 | !<arch>\n | \xed\xab\xee\xdb  # 7-Zip, RAR, cab, deb, rpm
    | .{257}ustar[\0\ ]       # tar: the names of its files would go unjudged
    """,
    re.VERBOSE | re.DOTALL,
)
_PACKED_WITHOUT_A_SIGN = (".br", ".lzma", ".zz")


def unpacked(path: PurePosixPath, content: bytes, max_bytes: int) -> tuple[str, bytes]:
    """The name and bytes for the filter. Only gzip is undone: site builders write it unasked."""
    if content.startswith(_GZIP):
        try:
            content = gzip.GzipFile(fileobj=BytesIO(content)).read(max_bytes + 1)
        except (OSError, EOFError, zlib.error):
            raise ValueError("it is damaged") from None
        if len(content) > max_bytes:
            raise ValueError("it unpacks to more than a preview may hold")
        path = path.with_suffix("") if path.suffix.lower() == ".gz" else path
    if _PACKED.match(content) or path.suffix.lower() in _PACKED_WITHOUT_A_SIGN:
        raise ValueError("it is an archive, an office document or compressed")
    return str(path), content
