"""Writes to the fleet's API, repeated under one idempotency key until they are answered."""

import ssl
from typing import Any
from urllib.parse import quote
from uuid import uuid4

import httpx
from fastapi import HTTPException
from pydantic import BaseModel
from tenacity import AsyncRetrying, retry_if_exception_type, stop_after_delay, wait_exponential

PATIENCE_S = 60


class FleetClient(BaseModel):
    url: str
    ca: str
    token: str

    async def write(self, method: str, path: str, person: str, body: Any = None) -> dict[str, Any]:
        headers = {
            "Authorization": f"Bearer {self.token}",
            "Fleet-Person": quote(person),
            "Idempotency-Key": str(uuid4()),
        }
        retrying = AsyncRetrying(
            retry=retry_if_exception_type((httpx.TransportError, httpx.HTTPStatusError)),
            wait=wait_exponential(0.1, max=2),
            stop=stop_after_delay(PATIENCE_S),
            reraise=True,
        )
        tls = ssl.create_default_context(cadata=self.ca)
        async with httpx.AsyncClient(
            base_url=f"{self.url}/v1", headers=headers, verify=tls, trust_env=False, timeout=30
        ) as http:
            try:
                reply: httpx.Response = await retrying(_send, http, method, path, body)
            except httpx.HTTPError as error:
                raise HTTPException(502, f"the fleet does not answer: {error}") from None
        if reply.headers.get("Idempotency-Outcome") == "reply-lost":
            return {}
        if reply.is_error:
            raise HTTPException(reply.status_code, reply.json()["error"])
        return dict(reply.json()) if reply.content else {}


async def _send(http: httpx.AsyncClient, method: str, path: str, body: Any) -> httpx.Response:
    reply = await http.request(method, path, json=body)
    if reply.status_code == 429 or reply.is_server_error:
        reply.raise_for_status()
    return reply
