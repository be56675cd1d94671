"""A large body, taken in whole so that it can be read off the event loop."""

import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import IO

from fastapi import Request

from fleet.errors import TooLarge


@asynccontextmanager
async def spooled(request: Request, limit_bytes: int) -> AsyncIterator[IO[bytes]]:
    with tempfile.TemporaryFile() as file:
        async for chunk in request.stream():
            if file.tell() + len(chunk) > limit_bytes:
                raise TooLarge(f"this body may hold at most {limit_bytes >> 20:,} MiB")
            file.write(chunk)
        file.seek(0)
        yield file
