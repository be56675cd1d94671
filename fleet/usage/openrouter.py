"""OpenRouter's key management, and its record of what one call cost."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import httpx

from core.errors import Refusal

TIMEOUT_S = 15
MAX_KEYS = 100_000


class OpenRouterError(Refusal):
    """OpenRouter could not be reached, or refused. Trying again later is safe."""


@dataclass(frozen=True)
class NewKey:
    hash: str
    secret: str = field(repr=False)


@dataclass(frozen=True)
class Generation:
    cost_usd: float
    tokens_in: int
    tokens_out: int


class OpenRouter:
    def __init__(self, http: httpx.Client, key: str) -> None:
        """`key` is the management key, or for `generation` the key that made the call."""
        self._http = http
        self._key = key

    def create_key(self, name: str, monthly_limit_usd: float) -> NewKey:
        wanted = {"name": name, "limit": monthly_limit_usd, "limit_reset": "monthly"}
        made = self._send("POST", "keys", json=wanted).json()
        return NewKey(made["data"]["hash"], made["key"])

    def set_limit(self, key_hash: str, monthly_limit_usd: float) -> None:
        self._send("PATCH", f"keys/{key_hash}", json={"limit": monthly_limit_usd})

    def delete_key(self, key_hash: str) -> None:
        self._send("DELETE", f"keys/{key_hash}", may_be_missing=True)

    def total_usd(self, key_hash: str) -> float | None:
        """All that the key has ever spent, or None if it is gone."""
        reply = self._send("GET", f"keys/{key_hash}", may_be_missing=True)
        return float(reply.json()["data"]["usage"]) if reply.is_success else None

    def credit_usd(self) -> float:
        data = self._send("GET", "credits").json()["data"]
        return float(data["total_credits"] - data["total_usage"])

    def routes_without_retention(self) -> set[tuple[str, str]]:
        """Each is a model and a provider's slug."""
        routes = self._send("GET", "endpoints/zdr").json()["data"]
        return {(route["model_id"], route["tag"]) for route in routes}

    def hashes_named(self, name: str) -> list[str]:
        return [key["hash"] for key in self._keys() if key["name"] == name]

    def generation(self, generation_id: str) -> Generation | None:
        """None until OpenRouter has written the call down, which takes longer after a cancel."""
        reply = self._send("GET", "generation", params={"id": generation_id}, may_be_missing=True)
        if reply.status_code == httpx.codes.NOT_FOUND:
            return None
        data = reply.json()["data"]
        return Generation(
            data["total_cost"], data.get("tokens_prompt") or 0, data.get("tokens_completion") or 0
        )

    def _keys(self) -> Iterator[dict[str, Any]]:
        offset = 0
        while offset < MAX_KEYS:
            params = {"offset": offset, "include_disabled": "true"}
            page = self._send("GET", "keys", params=params).json()["data"]
            if not page:
                return
            yield from page
            offset += len(page)

    def _send(
        self, method: str, path: str, *, may_be_missing: bool = False, **options: Any
    ) -> httpx.Response:
        headers = {"Authorization": f"Bearer {self._key}"}
        try:
            reply = self._http.request(method, path, headers=headers, timeout=TIMEOUT_S, **options)
        except httpx.HTTPError as error:
            raise OpenRouterError(f"cannot reach OpenRouter: {type(error).__name__}") from None
        if reply.is_success or (may_be_missing and reply.status_code == httpx.codes.NOT_FOUND):
            return reply
        # The reply's own words stay out: a provider's message can quote the key.
        hint = "; check the management key" if reply.status_code in (401, 403) else ""
        raise OpenRouterError(
            f"OpenRouter answered {method} /{path} with {reply.status_code}{hint}"
        )
