"""Fetching one page. Each hop of a redirect has its address and its robots rules judged."""

import asyncio
import threading
from contextlib import aclosing
from dataclasses import dataclass
from functools import partial

import aiohttp
from cachetools import TTLCache
from yarl import URL

from core.errors import Refusal
from fleet.controller import Controller
from fleet.outbound import FAILURES, explain, read_up_to
from fleet.services.reader import robots
from fleet.services.reader.text import require_text
from fleet.services.settings import settings_of
from fleet.services.web import Web

MAX_PAGE_BYTES = 10 * 1024 * 1024
# RFC 9309 asks that at least 500 KiB of a robots file be read.
MAX_ROBOTS_BYTES = 512 * 1024

_robots: TTLCache[URL, str] = TTLCache(16 * 1024 * 1024, 3600, getsizeof=lambda t: len(t) + 500)
_robots_lock = threading.Lock()


@dataclass(frozen=True)
class Page:
    url: URL
    content_type: str
    body: bytes


async def fetch_page(controller: Controller, url: URL) -> Page:
    timeout_s = settings_of(controller).page_timeout_s
    try:
        async with (
            aclosing(Web(controller, timeout_s)) as web,
            asyncio.timeout(timeout_s),
            web.get(url, partial(_require_welcome, web)) as reply,
        ):
            return await _take(reply)
    except FAILURES as failure:
        raise Refusal(f"{url.host} cannot be read: {explain(failure)}") from None


async def _take(reply: aiohttp.ClientResponse) -> Page:
    url = reply.url
    if reply.status not in (200, 203):
        login = "; the reader never logs in" if reply.status in (401, 403) else ""
        raise Refusal(f"{url.host} answered with status {reply.status}{login}")
    content_type = reply.headers.get("Content-Type", "")
    require_text(content_type)
    declared_too_large = (reply.content_length or 0) > MAX_PAGE_BYTES
    if (
        declared_too_large
        or len(body := await read_up_to(reply, MAX_PAGE_BYTES + 1)) > MAX_PAGE_BYTES
    ):
        raise Refusal(f"the page is larger than {MAX_PAGE_BYTES >> 20} MiB")
    return Page(url, content_type, body)


async def _require_welcome(web: Web, url: URL) -> None:
    with _robots_lock:
        rules = _robots.get(url.origin())
    if rules is None:
        rules = await _fetch_rules(web, url)
        with _robots_lock:
            _robots[url.origin()] = rules
    if not robots.allows(rules, url):
        raise Refusal(f"the robots rules of {url.host} do not allow this page to be read")


async def _fetch_rules(web: Web, url: URL) -> str:
    """As RFC 9309 has it: missing rules allow everything, and unreachable ones nothing."""
    async with web.get(url.with_path("/robots.txt")) as reply:
        if reply.status >= 500 or reply.status == 429:
            raise Refusal(
                f"the robots rules of {url.host} cannot be read (status {reply.status}), "
                "so none of its pages may be"
            )
        if reply.status >= 300:
            return ""
        return (await read_up_to(reply, MAX_ROBOTS_BYTES)).decode("utf-8-sig", errors="replace")
