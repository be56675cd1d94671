"""Turning a page's bytes into text, in bounded time and space."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress

from lxml import etree
from w3lib.encoding import html_to_unicode
from yarl import URL

from core.errors import Refusal
from fleet.work.texts import tidy

HTML_TYPES = ("text/html", "application/xhtml+xml")
MAX_LINK_CHARS = 500
MAX_DEPTH = 25_000
MAX_PARSING_S = 5
FEED_BYTES = 16 * 1024

_TEXT_TYPE = re.compile(r"text/.*|application/(.*\+)?(json|xml|javascript|x-yaml|yaml|toml)")
_HIDING_STYLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)
_UNSEEN = {"script", "style", "template", "svg", "iframe", "object", "select", "nav"}
_LINES = {"br", "div", "li", "tr", "dt", "dd", "caption", "figcaption", "summary", "address"}
_HEADINGS = {f"h{level}": "#" * level + " " for level in range(1, 7)}
_PARAGRAPHS = {
    *("title", "p", "pre", "blockquote", "ul", "ol", "dl", "table", "hr", "form", "figure"),
    *("section", "article", "main", "header", "footer", "aside", *_HEADINGS),
}
_MARKERS = _HEADINGS | {"li": "- "}


def media_type(content_type: str) -> str:
    return content_type.partition(";")[0].strip().lower()


def require_text(content_type: str) -> None:
    kind = media_type(content_type)
    if kind and kind not in HTML_TYPES and not _TEXT_TYPE.fullmatch(kind):
        shown = kind if re.fullmatch(r"[\w.+/-]{1,80}", kind) else "of another kind"
        raise Refusal(f"the reader reads pages and text, and this file is {shown}")


def page_text(body: bytes, content_type: str, url: URL) -> str:
    text = html_to_unicode(content_type, body, url=str(url))[1]
    kind = media_type(content_type)
    if kind in HTML_TYPES or (not kind and text.lstrip().startswith("<")):
        text = _html_text(text.encode(errors="replace"), url)
    return tidy(text).strip()


def _html_text(page: bytes, url: URL) -> str:
    writer = _Writer(url)
    parser = etree.HTMLParser(target=writer, encoding="utf-8")  # type: ignore[call-overload]
    deadline = time.thread_time() + MAX_PARSING_S
    for start in range(0, len(page) + 1, FEED_BYTES):
        parser.feed(page[start : start + FEED_BYTES] or b" ")
        # The parser looks through all open elements for each stray end tag.
        if writer.depth > MAX_DEPTH or time.thread_time() > deadline:
            raise Refusal("the page's markup is too deeply nested or too intricate to read")
    parser.close()
    return "".join(writer.pieces)


class _Writer:
    """Takes the parser's events, so that no tree is built however deep the page is."""

    def __init__(self, url: URL) -> None:
        self.pieces: list[str] = []
        self.depth = 0
        self._base = url
        self._hidden_depth = 0
        self._pre_depth = 0
        self._link: tuple[str, int] | None = None
        # What comes before the next text, if any does: line breaks, or a gap, then a marker.
        self._breaks, self._gap, self._marker = 0, "", ""

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        self.depth += 1
        hidden = "hidden" in attributes or _HIDING_STYLE.search(attributes.get("style", ""))
        if self._hidden_depth or tag in _UNSEEN or (hidden and tag not in ("html", "body")):
            self._hidden_depth += 1
            return
        self._separate(tag)
        self._marker = _MARKERS.get(tag, self._marker)
        if tag == "pre":
            self._pre_depth += 1
        elif tag in ("td", "th"):
            self._gap = " | "
        elif tag == "img" and attributes.get("alt", "").strip():
            self.data(f" [{attributes['alt']}] ")
        elif tag == "a" and (target := self._resolve(attributes.get("href", ""))):
            self._link = (str(target), len(self.pieces))
        elif tag == "base":
            self._base = self._resolve(attributes.get("href", "")) or self._base

    def end(self, tag: str) -> None:
        self.depth -= 1
        if self._hidden_depth:
            self._hidden_depth -= 1
            return
        if tag == "a" and self._link:
            (target, pieces_before), self._link = self._link, None
            if len(self.pieces) > pieces_before:
                self.pieces.append(f" <{target}>")
        self._pre_depth -= tag == "pre"
        self._separate(tag)
        if tag in _MARKERS:
            self._marker = ""

    def data(self, text: str) -> None:
        if self._hidden_depth or not text:
            return
        if self._pre_depth:
            self._write(text)
            return
        if text[0].isspace():
            self._gap = self._gap or " "
        if words := text.split():
            self._write(" ".join(words))
            self._gap = " " if text[-1].isspace() else ""

    def close(self) -> None:
        """The parser requires it of its target."""

    def _separate(self, tag: str) -> None:
        self._breaks = max(self._breaks, 2 if tag in _PARAGRAPHS else int(tag in _LINES))

    def _write(self, text: str) -> None:
        self.pieces.append(("\n" * self._breaks or self._gap) + self._marker + text)
        self._breaks, self._gap, self._marker = 0, "", ""

    def _resolve(self, reference: str) -> URL | None:
        if not reference or reference.startswith("#"):
            return None
        with suppress(ValueError, IndexError):
            target = self._base.join(URL(reference.strip()))
            if target.scheme in ("http", "https") and len(str(target)) <= MAX_LINK_CHARS:
                return target
        return None
