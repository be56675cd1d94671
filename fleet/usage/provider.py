"""The controller's connection to OpenRouter."""

from functools import cache

import httpx

from core.errors import Refusal
from core.policy.sites import normalise_entry
from fleet.controller import Controller
from fleet.usage.openrouter import OpenRouter
from fleet.usage.settings import MANAGEMENT_KEY, ModelSettings


@cache
def _http(endpoint: str) -> httpx.Client:
    return httpx.Client(base_url=endpoint)


def site_of(url: str) -> str | None:
    """The URL's host as an entry of a site list; None for one that no gateway would admit."""
    try:
        return normalise_entry(httpx.URL(url).host)
    except Refusal:
        return None


def with_key(controller: Controller, key: str) -> OpenRouter:
    return OpenRouter(_http(controller.settings.table(ModelSettings).endpoint), key)


def management(controller: Controller) -> OpenRouter:
    return with_key(controller, controller.vault.require(MANAGEMENT_KEY))
