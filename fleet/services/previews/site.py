"""From an uploaded tar stream to the files that may be published. One bad file refuses them all."""

import codecs
import mimetypes
import re
import tarfile
from base64 import b64encode
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import IO

from blake3 import blake3

from core.errors import Refusal
from core.link.providers import MAX_PREVIEW_BYTES
from core.policy.filter import Hit, scan_file, scan_name
from fleet.errors import TooLarge
from fleet.services.marking import VIDEO_ENDINGS, mark_video
from fleet.services.previews.packed import unpacked

MAX_FILES = 20_000
MAX_FILE_BYTES = 25 * 1024 * 1024
MAX_PATH_CHARS = 1000
MAX_HITS = 20
# Cloudflare would run or obey these.
SERVER_SIDE = {"_worker.js", "functions", "_routes.json", "_headers", "_redirects"}
# It would run none of these, and publish their source.
SERVER_SIDE_ENDINGS = {".php", ".phtml", ".asp", ".aspx", ".cshtml", ".jsp", ".cgi"}
TAGS = (
    b'<meta name="generator" content="Made by an AI employee">'
    b'<meta name="robots" content="noindex, nofollow">'
)

# Only what cannot hide the tags may come before them. A browser opens the head for them itself.
_GAP = rb"(?>(?:\s|<!--(?![->])(?>(?:(?!--).)*)-->)*)"
_ATTRIBUTES = rb"""(?>(?:\s++[\w:.-]++(?>(?:=(?:"[^"]*+"|'[^']*+'|[\w:.-]++))?))*)\s*+>"""
_PROLOGUE = re.compile(
    rb"(?:\xef\xbb\xbf)?(?:<\?xml[^>]*+>)?(?:%b<!doctype[^>]*+>)?(?:%b<html%b)?(?:%b<head%b)?"
    % (_GAP, _GAP, _ATTRIBUTES, _GAP, _ATTRIBUTES),
    re.IGNORECASE | re.DOTALL,
)
_PROLOGUE_BYTES = 16 * 1024
_TYPES = mimetypes.MimeTypes()  # Python's own table, whatever this machine's is.
for _type, _ending in [("font/woff2", ".woff2"), ("image/webp", ".webp"), ("video/mp4", ".m4v")]:
    _TYPES.add_type(_type, _ending)


@dataclass(frozen=True)
class Asset:
    hash: str
    content_type: str
    offset: int
    size: int


@dataclass
class Site:
    """The files wait in `spool`, ready to be sent."""

    spool: IO[bytes]
    assets: dict[str, Asset] = field(default_factory=dict)
    hits: list[Hit] = field(default_factory=list)

    @property
    def size_bytes(self) -> int:
        return sum(asset.size for asset in self.assets.values())

    def add(self, path: PurePosixPath, content: bytes) -> None:
        asset = Asset(asset_hash(content, path), _type_of(path), self.spool.tell(), len(content))
        self.assets[f"/{path}"] = asset
        self.spool.write(content)

    def content(self, asset: Asset) -> bytes:
        self.spool.seek(asset.offset)
        return self.spool.read(asset.size)


def asset_hash(content: bytes, path: PurePosixPath) -> str:
    return blake3(b64encode(content) + path.suffix[1:].encode()).hexdigest()[:32]


def tag_page(page: bytes) -> bytes:
    prologue = _PROLOGUE.match(page, 0, _PROLOGUE_BYTES)
    end = prologue.end() if prologue else 0
    return page[:end] + TAGS + page[end:]


def read_site(archive: IO[bytes], spool: IO[bytes]) -> Site:
    site, room_bytes = Site(spool), MAX_PREVIEW_BYTES
    for path, content in _files(archive):
        is_page = _type_of(path) == "text/html"
        if is_page and content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            content = content.decode("utf-16", errors="replace").encode("utf-8-sig")
        name, readable = _for_the_filter(path, content, min(MAX_FILE_BYTES, room_bytes))
        room_bytes -= len(readable)
        site.hits += scan_file(name, readable)
        if len(site.hits) >= MAX_HITS:
            break
        if not site.hits:
            site.add(path, tag_page(content) if is_page else _marked(path, content))
    if not site.hits and "/index.html" not in site.assets:
        raise Refusal("the folder has no index.html; give the folder that holds the built site")
    return site


def _type_of(path: PurePosixPath) -> str:
    return _TYPES.types_map[True].get(path.suffix.lower(), "application/octet-stream")


def _for_the_filter(path: PurePosixPath, content: bytes, max_bytes: int) -> tuple[str, bytes]:
    try:
        return unpacked(path, content, max(0, max_bytes))
    except ValueError as error:
        raise Refusal(
            f"the outbound filter cannot read {_shown(path)}: {error}; unpack it or leave it out"
        ) from None


def _marked(path: PurePosixPath, content: bytes) -> bytes:
    try:
        return mark_video(content) if path.suffix.lower() in VIDEO_ENDINGS else content
    except ValueError as error:
        raise Refusal(f"{_shown(path)} cannot be marked as made by AI: it is {error}") from None


def _files(archive: IO[bytes]) -> Iterator[tuple[PurePosixPath, bytes]]:
    files = total_bytes = 0
    try:
        with tarfile.open(fileobj=archive, mode="r:") as tar:
            for count, member in enumerate(tar):
                files, total_bytes = files + member.isfile(), total_bytes + member.size
                if files > MAX_FILES or count > 2 * MAX_FILES or total_bytes > MAX_PREVIEW_BYTES:
                    raise TooLarge(
                        f"a preview holds at most {MAX_FILES:,} files "
                        f"and {MAX_PREVIEW_BYTES >> 20} MiB"
                    )
                if not member.isdir():
                    path = _checked_path(member)
                    if content := tar.extractfile(member):
                        yield path, content.read()
    except (tarfile.TarError, ValueError, RecursionError):
        raise Refusal("the folder did not arrive whole; try again") from None


def _checked_path(member: tarfile.TarInfo) -> PurePosixPath:
    path = PurePosixPath(member.name)
    odd = not member.name.isprintable() or "\\" in member.name or len(member.name) > MAX_PATH_CHARS
    if odd or path.is_absolute() or ".." in path.parts or not path.parts:
        raise Refusal(f"{_shown(path)} is not a name that can be published; rename it")
    if path.parts[0].lower() in SERVER_SIDE or path.suffix.lower() in SERVER_SIDE_ENDINGS:
        raise Refusal(f"a preview is a static site, and {_shown(path)} is server-side; remove it")
    if not member.isfile() or member.issparse():
        raise Refusal(f"{_shown(path)} is a link or a special file; put a copy in its place")
    if member.size > MAX_FILE_BYTES - 1024:  # Leaves room for its mark.
        raise TooLarge(
            f"{_shown(path)} is too large: a file must be under {MAX_FILE_BYTES >> 20} MiB"
        )
    return path


def _shown(path: PurePosixPath) -> str:
    return "a file" if scan_name(str(path)) else ascii(str(path)[:200])
