"""Anthropic's Messages API, as far as search and mail summaries use it."""

from typing import Any

from pydantic import BaseModel

from fleet.controller import Controller
from fleet.services.providers import ask
from fleet.services.settings import ANTHROPIC_KEY, settings_of

API_VERSION = "2026-10-21"


class Answer(BaseModel):
    # Left as they came: a paused turn is continued by sending them back.
    content: list[dict[str, Any]]
    stop_reason: str | None


def create_message(controller: Controller, **body: Any) -> Answer:
    headers = {
        "Authorization": f"Bearer {controller.vault.require(ANTHROPIC_KEY)}",
        "anthropic-version": API_VERSION,
    }
    url = f"{settings_of(controller).anthropic_url}/v1/messages"
    return ask("Anthropic", Answer, "POST", url, headers=headers, json=body)
