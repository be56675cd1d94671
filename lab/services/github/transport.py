"""Git over HTTP, answered by git's own upload-pack and receive-pack."""

import asyncio
import gzip
import tempfile
from collections.abc import AsyncIterator
from typing import IO, Literal

from fastapi import APIRouter, Request, Response
from fastapi.responses import StreamingResponse

from core.policy.push import FLUSH, packet
from lab.services.github.bare import ENVIRONMENT
from lab.services.github.state import ApiError, GitHub, Repository, Who

router = APIRouter(prefix="/{owner}/{name}")
Service = Literal["git-upload-pack", "git-receive-pack"]


def _repository(who: Who, owner: str, name: str, service: Service) -> Repository:
    level = "read" if service == "git-upload-pack" else "write"
    try:
        return who.repository(owner, name.removesuffix(".git"), "contents", level)
    except ApiError as error:
        raise error if who.token else ApiError(401, "Repository not found.") from None


async def _run(
    who: Who, of: Repository, request: Request, service: str, *options: str, stdin: IO[bytes] | None
) -> AsyncIterator[bytes]:
    has_rules = of.rules.required_checks or of.rules.required_approvals
    environment = ENVIRONMENT | {
        "GIT_PROTOCOL": request.headers.get("Git-Protocol", ""),
        "PROTECTED_REF": "refs/heads/main" if has_rules else "",
        "WITHOUT_WORKFLOWS": "" if who.token and "workflows" in who.token.permissions else "1",
    }
    process = await asyncio.create_subprocess_exec(
        *("git", "-c", "uploadpack.allowFilter=true", "-c", "uploadpack.allowAnySHA1InWant=true"),
        *(service.removeprefix("git-"), "--stateless-rpc", *options, str(of.bare.folder)),
        stdin=stdin or asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
        env=environment,
    )
    assert process.stdout
    try:
        while chunk := await process.stdout.read(1 << 18):
            yield chunk
        await process.wait()
    finally:
        if process.returncode is None:
            process.kill()
        if stdin:
            stdin.close()


async def _hold(github: GitHub) -> None:
    github.held_pushes += 1
    for _ in range(2400):
        if not github.faults.hold_pushes:
            break
        await asyncio.sleep(0.05)
    github.held_pushes -= 1


@router.get("/info/refs")
async def advertise(
    owner: str, name: str, service: Service, who: Who, request: Request
) -> Response:
    of = _repository(who, owner, name, service)
    parts = _run(who, of, request, service, "--advertise-refs", stdin=None)
    body = packet(f"# service={service}\n".encode()) + FLUSH + b"".join([p async for p in parts])
    return Response(body, media_type=f"application/x-{service}-advertisement")


@router.post("/git-{verb}-pack")
async def transfer(
    owner: str, name: str, verb: Literal["upload", "receive"], who: Who, request: Request
) -> Response:
    service: Service = "git-upload-pack" if verb == "upload" else "git-receive-pack"
    of = _repository(who, owner, name, service)
    if verb == "receive":
        await _hold(who.github)
    body = tempfile.TemporaryFile()  # noqa: SIM115 - closed when the reply has been sent
    if request.headers.get("Content-Encoding") == "gzip":
        body.write(gzip.decompress(await request.body()))
    else:
        async for chunk in request.stream():
            body.write(chunk)
    body.seek(0)
    reply = _run(who, of, request, service, stdin=body)
    return StreamingResponse(reply, media_type=f"application/x-{service}-result")
