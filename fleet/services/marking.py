"""Marking pictures and videos as made by AI: IPTC's digital source type, in XMP."""

import struct
from io import BytesIO
from uuid import UUID

from PIL import Image

VIDEO_ENDINGS = (".mp4", ".mov", ".m4v")
XMP_BOX_ID = UUID("be7acfcb-97a9-42e8-9c71-999491e3afac").bytes
MAX_BOXES = 100_000
XMP = (
    '<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>'
    '<x:xmpmeta xmlns:x="adobe:ns:meta/">'
    '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    '<rdf:Description rdf:about="" xmlns:Iptc4xmpExt="http://iptc.org/std/Iptc4xmpExt/2008-02-29/">'
    "<Iptc4xmpExt:DigitalSourceType>"
    "http://cv.iptc.org/newscodes/digitalsourcetype/trainedAlgorithmicMedia"
    "</Iptc4xmpExt:DigitalSourceType>"
    '</rdf:Description></rdf:RDF></x:xmpmeta><?xpacket end="r"?>'
).encode()

_BOX = struct.Struct(">I4s")


def mark_jpeg(jpeg: bytes) -> bytes:
    """Other metadata is dropped, since a provider may put the prompt there."""
    marked = BytesIO()
    with Image.open(BytesIO(jpeg), formats=["JPEG"]) as image:
        image.save(marked, "JPEG", quality="keep", xmp=XMP, comment=b"")
    return marked.getvalue()


def mark_video(video: bytes) -> bytes:
    """The mark goes at the end, where it shifts none of the offsets that the file holds."""
    marked, offset = bytearray(video), 0
    kinds: list[bytes] = []
    while offset < len(video):
        if len(video) - offset < _BOX.size or len(kinds) >= MAX_BOXES:
            raise ValueError("not a whole MP4 or QuickTime file")
        size, kind = _BOX.unpack_from(video, offset)
        content = offset + _BOX.size
        if size == 1:
            size, content = int.from_bytes(video[content : content + 8]), content + 8
        elif size == 0:  # "To the end of the file" would now take in the mark.
            size = len(video) - offset
        if not content <= offset + size <= len(video):
            raise ValueError("not a whole MP4 or QuickTime file")
        if kind == b"uuid" and video.startswith(XMP_BOX_ID, content):
            kind = b"free"  # An earlier mark might say otherwise.
        _BOX.pack_into(marked, offset, size if content == offset + _BOX.size else 1, kind)
        kinds.append(kind)
        offset += size
    if b"moov" not in kinds:
        raise ValueError("not a whole MP4 or QuickTime file")
    return bytes(marked) + _BOX.pack(_BOX.size + 16 + len(XMP), b"uuid") + XMP_BOX_ID + XMP
