"""One attempt to hand an event to a webhook, signed as Standard Webhooks describes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

import aiohttp
from standardwebhooks import Webhook as Signer

from fleet.events.feed import Envelope
from fleet.outbound import FAILURES, explain


@dataclass(frozen=True)
class Target:
    url: str = field(repr=False)
    secrets: Sequence[str] = field(repr=False)


async def send(
    session: aiohttp.ClientSession, target: Target, event: Envelope, now: datetime
) -> str | None:
    """Why the event was not taken, or None. The reason quotes neither the URL nor the receiver."""
    body = event.model_dump_json().encode()
    signatures = (Signer(secret).sign(event.id, now, body) for secret in target.secrets)
    headers = {
        "Content-Type": "application/json",
        "webhook-id": event.id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": " ".join(signatures),
    }
    try:
        async with session.post(
            target.url, data=body, headers=headers, allow_redirects=False
        ) as reply:
            return None if 200 <= reply.status < 300 else f"it answered with status {reply.status}"
    except FAILURES as failure:
        return explain(failure)
