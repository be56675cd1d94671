"""Calls to providers. Their own words are never passed on: those can quote a key or a prompt."""

from functools import cache
from typing import Any, TypeVar

import httpx
from pydantic import BaseModel, ValidationError

from fleet.errors import Unavailable

TIMEOUT = httpx.Timeout(120, connect=10)

ReplyT = TypeVar("ReplyT", bound=BaseModel)


class ProviderError(Unavailable):
    def __init__(self, message: str, http_status: int | None = None) -> None:
        super().__init__(message)
        # The provider answered, and did not do it. After any other failure it may have.
        self.is_refusal = http_status is not None and http_status < 500


@cache
def _client() -> httpx.Client:
    return httpx.Client(timeout=TIMEOUT)


def ask(provider: str, shape: type[ReplyT], method: str, url: str, **options: Any) -> ReplyT:
    try:
        reply = _client().request(method, url, **options)
    except httpx.HTTPError as error:
        raise ProviderError(f"{provider} cannot be reached ({type(error).__name__})") from None
    if not reply.is_success:
        advice = "; an operator should check its key" if reply.status_code in (401, 403) else ""
        raise ProviderError(f"{provider} answered {reply.status_code}{advice}", reply.status_code)
    try:
        return shape.model_validate_json(reply.content)
    except ValidationError:
        raise ProviderError(f"{provider}'s answer has an unexpected form") from None
