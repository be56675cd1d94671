import asyncio

from pydantic import BaseModel, Field

from core.errors import Refusal
from fleet.services.budgets import spending
from fleet.services.reader.fetching import fetch_page
from fleet.services.reader.text import page_text
from fleet.services.tables import Service
from fleet.services.web import page_url
from fleet.work.tools import ToolUse

CHARS_A_READ = 40_000


class Reading(BaseModel):
    url: str
    start: int = Field(0, ge=0, description="The character to start at, for a long page.")


def read(use: ToolUse, wanted: Reading) -> str:
    url = page_url(use.controller, wanted.url)
    with spending(use, Service.READ, url=str(url.with_query(None))):
        page = asyncio.run(fetch_page(use.controller, url))
        text = page_text(page.body, page.content_type, page.url)
    if wanted.start and wanted.start >= len(text):
        raise Refusal(f"the page has only {len(text)} characters")
    end = wanted.start + CHARS_A_READ
    parts = [text[wanted.start : end] or "[The page has no text; it may need a browser.]"]
    if page.url != url:
        parts.insert(0, f"[Redirected to {page.url}]")
    if end < len(text):
        parts.append(f"[{len(text) - end} more characters; read again with start={end}.]")
    return "\n\n".join(parts)
