"""Calls to GitHub with one token."""

import json
import time
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from threading import Lock
from typing import Any
from urllib.parse import quote

import httpx
from cachetools import LRUCache
from tenacity import Retrying, retry_if_exception, stop_after_delay, wait_exponential

from fleet.errors import Unavailable
from fleet.github.settings import GitHubSettings

API_VERSION = "2026-03-10"
# A new token can get 401 or 403 until all of GitHub has heard of it.
REPLICATION_S = 15
PAGE_SIZE = 100
MAX_PAGES = 30
MAX_KEPT_REPLY_BYTES = 1024 * 1024

Json = dict[str, Any]

# By account: when GitHub's rate limit lets us call again, on the monotonic clock.
_resume_at: dict[str, float] = {}


@dataclass(frozen=True)
class _Reply:
    tag: str | None
    packed_json: bytes
    has_next_page: bool

    def json(self) -> Any:
        return json.loads(zlib.decompress(self.packed_json))


# By token and address. An answer of "not modified" costs nothing of the account's 5,000 calls an
# hour, which polling a few dozen pull requests would otherwise use up.
_replies: LRUCache[tuple[str, str], _Reply] = LRUCache(
    64 * MAX_KEPT_REPLY_BYTES, getsizeof=lambda reply: len(reply.packed_json) + 1000
)
_replies_lock = Lock()


class GitHubError(Unavailable):
    def __init__(self, message: str, answer: int | None = None) -> None:
        super().__init__(message)
        self.answer = answer  # GitHub's HTTP status, if it gave one

    @property
    def passing(self) -> bool:
        return self.answer is None or self.answer in (401, 429) or self.answer >= 500


@cache
def _client() -> httpx.Client:
    headers = {
        "Accept": "application/vnd.github+json",
        "X-GitHub-Api-Version": API_VERSION,
        "User-Agent": "vezoft-fleet",
    }
    return httpx.Client(headers=headers, timeout=30)


def _wait_asked_s(reply: httpx.Response) -> float | None:
    if reply.status_code not in (403, 429):
        return None
    if "retry-after" in reply.headers:
        return float(reply.headers["retry-after"])
    if reply.headers.get("x-ratelimit-remaining") == "0":
        return float(reply.headers["x-ratelimit-reset"]) - time.time()
    return 60 if reply.status_code == 429 or "rate limit" in reply.text else None


@dataclass(frozen=True)
class Api:
    """A path that does not begin with a slash is below the repository's own."""

    settings: GitHubSettings
    repository: str
    token: str = field(repr=False)
    age_s: float = REPLICATION_S
    heeds_rate_limit: bool = True

    def get(self, path: str = "", **query: str | int) -> Any:
        return self._read(path, query).json()

    def send(self, method: str, path: str, body: Json | None = None) -> Any:
        reply = self._patiently(method, self._url(path), json=body)
        return reply.json() if reply.content else None

    def pages(self, path: str) -> list[Any]:
        found = []
        for number in range(1, MAX_PAGES + 1):
            reply = self._read(path, {"per_page": PAGE_SIZE, "page": number})
            found.append(page := reply.json())
            # A full last page is "not modified" when another comes to follow it.
            if not reply.has_next_page and not (isinstance(page, list) and len(page) == PAGE_SIZE):
                return found
        raise GitHubError("GitHub's list is too long to read in full", 413)

    def every(self, path: str, key: str | None = None) -> list[Json]:
        return [item for page in self.pages(path) for item in (page[key] if key else page)]

    def tip(self, branch: str) -> str | None:
        try:
            return str(self.get(f"git/ref/heads/{branch}")["object"]["sha"])
        except GitHubError as error:
            if error.answer != 404:
                raise
            return None

    def await_git(self, service: str) -> None:
        """Return once git's side of GitHub takes the token. A streamed push cannot be retried."""
        self._patiently(
            "GET",
            f"{self._git_url}/info/refs?service={service}",
            auth=self._git_login,
            headers={"Git-Protocol": "version=2"},
        )

    def receive_pack(self, body: Iterable[bytes]) -> bytes:
        return self._call(
            "POST",
            f"{self._git_url}/git-receive-pack",
            auth=self._git_login,
            headers={"Content-Type": "application/x-git-receive-pack-request", "Accept": "*/*"},
            content=body,
            timeout=600,
        ).content

    @property
    def _git_url(self) -> str:
        return f"{self.settings.git_url}/{self.repository}.git"

    @property
    def _git_login(self) -> tuple[str, str]:
        return "x-access-token", self.token

    def _url(self, path: str) -> str:
        whole = path if path.startswith("/") else f"/repos/{self.repository}/{path}".rstrip("/")
        return self.settings.api_url + quote(whole)

    def _read(self, path: str, query: dict[str, str | int]) -> _Reply:
        url = str(httpx.URL(self._url(path), params=query))
        with _replies_lock:
            kept = _replies.get((self.token, url))
        condition = {"If-None-Match": kept.tag} if kept and kept.tag else {}
        reply = self._patiently("GET", url, headers=condition)
        if kept and reply.status_code == httpx.codes.NOT_MODIFIED:
            return kept
        packed = zlib.compress(reply.content, 1)
        fresh = _Reply(reply.headers.get("etag"), packed, "next" in reply.links)
        if fresh.tag and len(packed) <= MAX_KEPT_REPLY_BYTES:
            with _replies_lock:
                _replies[self.token, url] = fresh
        return fresh

    def _patiently(self, method: str, url: str, **options: Any) -> httpx.Response:
        retrying = Retrying(
            retry=retry_if_exception(lambda error: getattr(error, "answer", None) in (401, 403)),
            stop=stop_after_delay(REPLICATION_S - self.age_s),
            wait=wait_exponential(0.1, max=2),
            reraise=True,
        )
        return retrying(self._call, method, url, **options)

    def _call(self, method: str, url: str, **options: Any) -> httpx.Response:
        account = self.repository.partition("/")[0]
        left_s = _resume_at.get(account, 0) - time.monotonic()
        if left_s > 0 and self.heeds_rate_limit:
            raise GitHubError(f"GitHub's rate limit is spent for {left_s:.0f} s more", 429)
        # `auth`, where it is given, takes this one's place.
        options["headers"] = {"Authorization": f"Bearer {self.token}"} | options.get("headers", {})
        try:
            reply = _client().request(method, url, **options)
        except httpx.HTTPError as error:
            raise GitHubError(f"GitHub cannot be reached ({type(error).__name__})") from None
        if reply.is_success or reply.status_code == httpx.codes.NOT_MODIFIED:
            return reply
        if (wait_s := _wait_asked_s(reply)) is not None:
            _resume_at[account] = time.monotonic() + wait_s
            raise GitHubError(f"GitHub's rate limit is spent for {wait_s:.0f} s", 429)
        is_json = "json" in reply.headers.get("content-type", "")
        said = str(reply.json().get("message") if is_json else reply.reason_phrase)
        said = said.replace(self.token, "[token]")[:300]
        raise GitHubError(f"GitHub answered {reply.status_code}: {said}", reply.status_code)
