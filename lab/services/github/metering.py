"""GitHub's rate limit, and the conditional requests that do not count against it."""

import hashlib
import time
from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import Request, Response
from fastapi.responses import JSONResponse
from fastapi.routing import APIRoute

from lab.services.github.state import GitHub


class MeteredRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def metered(request: Request) -> Response:
            github: GitHub = request.app.state.github
            if github.faults.rate_limit_spent:
                reset = str(int(time.time()) + 60)
                spent = {"x-ratelimit-remaining": "0", "x-ratelimit-reset": reset}
                return JSONResponse({"message": "API rate limit exceeded"}, 403, spent)
            reply = await handle(request)
            if request.method == "GET":
                # As on GitHub, each token gets other tags.
                tagged = request.headers.get("Authorization", "").encode() + reply.body
                tag = reply.headers["ETag"] = f'W/"{hashlib.sha256(tagged).hexdigest()}"'
                if request.headers.get("If-None-Match") == tag:
                    return Response(status_code=304, headers={"ETag": tag})
            github.counted_calls += 1
            return reply

        return metered
