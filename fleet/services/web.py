"""Getting a public page, for the reader and the monitors. Each hop is judged as the first is."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

import aiohttp
from yarl import URL

from core.errors import Refusal
from fleet.controller import Controller
from fleet.outbound import public_session, public_url
from fleet.services.settings import user_agent

MAX_REDIRECTS = 10
REDIRECTS = (301, 302, 303, 307, 308)
ACCEPT = "text/html,application/xhtml+xml,text/*;q=0.9,*/*;q=0.5"
# aiohttp's own limits are below what large sites send as a security policy, or as cookies.
MAX_HEADER_BYTES = 64 * 1024
MAX_HEADERS = 256


def page_url(controller: Controller, text: str) -> URL:
    url = public_url(text, controller.settings.public_ranges)
    if url.raw_user or url.raw_password:
        raise Refusal("the fleet never logs in; leave the name and password out of the address")
    return url


class Web:
    def __init__(self, controller: Controller, timeout_s: float) -> None:
        """Close it with `contextlib.aclosing`."""
        self._controller = controller
        ranges = controller.settings.public_ranges
        self._session = public_session(ranges, user_agent(controller), timeout_s)

    async def aclose(self) -> None:
        await self._session.close()

    @asynccontextmanager
    async def get(
        self, url: URL, before_each_hop: Callable[[URL], Awaitable[None]] | None = None
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        for _ in range(MAX_REDIRECTS + 1):
            if before_each_hop:
                await before_each_hop(url)
            async with self._session.get(
                url,
                headers={"Accept": ACCEPT},
                allow_redirects=False,
                max_field_size=MAX_HEADER_BYTES,
                max_headers=MAX_HEADERS,
            ) as reply:
                if reply.status not in REDIRECTS or "Location" not in reply.headers:
                    yield reply
                    return
            url = self._redirected(url, reply.headers["Location"])
        raise Refusal(f"the page redirects more than {MAX_REDIRECTS} times")

    def _redirected(self, url: URL, location: str) -> URL:
        try:
            return page_url(self._controller, str(url.join(URL(location))))
        except (ValueError, IndexError):
            raise Refusal("the page redirects to a malformed address") from None
        except Refusal as refusal:
            raise Refusal(f"the page redirects, but {refusal}") from None
