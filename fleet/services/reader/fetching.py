"""Fetching one page. Each hop of a redirect has its address and its robots rules judged."""

import asyncio
import threading
from dataclasses import dataclass

import aiohttp
from cachetools import TTLCache
from yarl import URL

from core.errors import Refusal
from fleet.controller import Controller
from fleet.outbound import FAILURES, explain, public_session, public_url, read_up_to
from fleet.services.reader import robots
from fleet.services.reader.text import require_text
from fleet.services.settings import settings_of, user_agent

MAX_PAGE_BYTES = 10 * 1024 * 1024
MAX_REDIRECTS = 10
# RFC 9309 asks that at least 500 KiB of a robots file be read, and five redirects followed.
MAX_ROBOTS_BYTES = 512 * 1024
REDIRECTS = (301, 302, 303, 307, 308)
ACCEPT = "text/html,application/xhtml+xml,text/*;q=0.9,*/*;q=0.5"

_robots: TTLCache[URL, str] = TTLCache(16 * 1024 * 1024, 3600, getsizeof=lambda t: len(t) + 500)
_robots_lock = threading.Lock()


@dataclass(frozen=True)
class Page:
    url: URL
    content_type: str
    body: bytes


def page_url(controller: Controller, text: str) -> URL:
    url = public_url(text, controller.settings.public_ranges)
    if url.raw_user or url.raw_password:
        raise Refusal("the reader never logs in; leave the name and password out of the address")
    return url


async def fetch_page(controller: Controller, url: URL) -> Page:
    timeout_s = settings_of(controller).page_timeout_s
    session = public_session(controller.settings.public_ranges, user_agent(controller), timeout_s)
    try:
        async with session, asyncio.timeout(timeout_s):
            for _ in range(MAX_REDIRECTS + 1):
                await _require_welcome(session, url)
                async with session.get(
                    url, headers={"Accept": ACCEPT}, allow_redirects=False
                ) as reply:
                    if reply.status not in REDIRECTS or "Location" not in reply.headers:
                        return await _take(url, reply)
                    url = _redirected(controller, url, reply.headers["Location"])
    except FAILURES as failure:
        raise Refusal(f"{url.host} cannot be read: {explain(failure)}") from None
    raise Refusal(f"the page redirects more than {MAX_REDIRECTS} times")


def _redirected(controller: Controller, url: URL, location: str) -> URL:
    try:
        return page_url(controller, str(url.join(URL(location))))
    except (ValueError, IndexError):
        raise Refusal("the page redirects to a malformed address") from None
    except Refusal as refusal:
        raise Refusal(f"the page redirects, but {refusal}") from None


async def _take(url: URL, reply: aiohttp.ClientResponse) -> Page:
    if reply.status != 200:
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


async def _require_welcome(session: aiohttp.ClientSession, url: URL) -> None:
    with _robots_lock:
        rules = _robots.get(url.origin())
    if rules is None:
        rules = await _fetch_rules(session, url)
        with _robots_lock:
            _robots[url.origin()] = rules
    if not robots.allows(rules, url):
        raise Refusal(f"the robots rules of {url.host} do not allow this page to be read")


async def _fetch_rules(session: aiohttp.ClientSession, url: URL) -> str:
    """As RFC 9309 has it: missing rules allow everything, and unreachable ones nothing."""
    async with session.get(url.with_path("/robots.txt"), max_redirects=MAX_REDIRECTS) as reply:
        if reply.status >= 500 or reply.status == 429:
            raise Refusal(
                f"the robots rules of {url.host} cannot be read (status {reply.status}), "
                "so none of its pages may be"
            )
        if reply.status >= 300:
            return ""
        return (await read_up_to(reply, MAX_ROBOTS_BYTES)).decode("utf-8-sig", errors="replace")
