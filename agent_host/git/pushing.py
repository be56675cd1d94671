"""One push by the employee: check it, then file its request or send it on with its key."""

import asyncio
import tempfile
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import IO

import aiohttp

from agent_host.git.mirror import Mirror
from agent_host.host import Host
from agent_host.outbound import probing_socket
from core.errors import Refusal
from core.link.client import LinkDown
from core.link.git import (
    CHANGE_PATH,
    KEY_HEADER,
    PUSH_PATH,
    PUSH_SECONDS,
    Proposal,
    PushAnswer,
    StartPush,
)
from core.link.messages import Call, ReplyT
from core.policy import push

RECONNECT_S = 30


def new_session() -> aiohttp.ClientSession:
    """A transfer may be long and silent, but a replaced gateway is noticed."""
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(socket_factory=probing_socket),
        timeout=aiohttp.ClientTimeout(sock_connect=30, sock_read=PUSH_SECONDS),
        read_bufsize=1 << 20,
    )


async def ask(host: Host, call: Call[ReplyT]) -> ReplyT:
    """For a call that may be repeated: it outlasts a link that is just reconnecting."""
    with suppress(LinkDown):
        return await host.link.call(call, timeout_s=60)
    with suppress(TimeoutError):
        await asyncio.wait_for(host.link.connected.wait(), RECONNECT_S)
    return await host.link.call(call, timeout_s=60)


async def take_push(
    host: Host, mirror: Mirror, repository: str, update: push.Update, pack: AsyncIterator[bytes]
) -> PushAnswer:
    upstream = {ref: commit for commit, ref in await mirror.refs()}
    if upstream.get(update.ref, push.NO_COMMIT) != update.old:
        raise Refusal(f"{update.branch} has moved on GitHub; fetch and push again")
    await mirror.stage(update.new, pack)
    lost = update.old != push.NO_COMMIT and await mirror.words(
        "rev-list", "-1", update.old, f"^{update.new}"
    )
    proposal = Proposal(
        repository=repository,
        branch=update.branch,
        old=update.old,
        commit=update.new,
        rewrites=bool(lost),
    )
    answer = await ask(host, StartPush(proposal=proposal))
    if not answer.key and not answer.message:
        answer = await _file_request(host, mirror, proposal)
    if not answer.key:
        return answer

    async def body() -> AsyncIterator[bytes]:
        yield push.encode_update(update)
        async for chunk in mirror.pack(update.new):
            yield chunk

    return await _post(host, PUSH_PATH, body(), {KEY_HEADER: answer.key})


async def _file_request(host: Host, mirror: Mirror, proposal: Proposal) -> PushAnswer:
    # The filter's libraries are not loaded into an idle daemon.
    from agent_host.git.changes import write_change
    from core.link.filtering import FilterRefused
    from core.policy.filter import describe

    with tempfile.TemporaryFile(dir=mirror.folder) as change:
        if hits := await write_change(mirror, proposal, change):
            act = f"a push to {proposal.repository}"
            await host.link.report(FilterRefused(act=act, hits=hits[:100]))
            raise Refusal(
                f"{describe(hits)}\nIt must be gone from every commit, not just the last."
            )
        change.seek(0)
        return await _post(host, CHANGE_PATH, change, {})


async def _post(
    host: Host, path: str, body: IO[bytes] | AsyncIterator[bytes], headers: dict[str, str]
) -> PushAnswer:
    async with (
        new_session() as session,
        session.post(
            host.bootstrap.controller_url + path,
            data=body,
            headers=host.link.http_headers() | headers,
            ssl=host.link.tls,
        ) as reply,
    ):
        if not reply.ok:
            raise Refusal((await reply.json())["error"])
        return PushAnswer.model_validate_json(await reply.read())
