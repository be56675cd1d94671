"""Git's HTTP protocol on loopback. /etc/gitconfig sends github.com's addresses here."""

import asyncio
import shutil
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import suppress

import aiohttp
from aiohttp import web

from agent_host.callers import Caller
from agent_host.git.mirror import Mirror, authorization
from agent_host.git.pushing import ask, new_session, take_push
from agent_host.host import Host
from core.errors import Refusal
from core.link.client import LinkDown
from core.link.git import PUSH_SECONDS, GetReadToken, PushAnswer
from core.policy import push

MAX_FETCH_REQUEST_BYTES = 16 * 1024 * 1024
# Anything else that the employee sends stays here, above all credentials of its own.
FETCH_HEADERS = ("Content-Type", "Content-Encoding", "Git-Protocol")


class GitServer:
    def __init__(self, host: Host, github_url: str) -> None:
        self._host = host
        self._github_url = github_url
        self._tokens: dict[str, str] = {}
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    def add_routes(self) -> None:
        base = "/git/{owner}/{name}"
        self._host.add_route("GET", f"{base}/info/refs", self._advertise)
        self._host.add_route("POST", f"{base}/git-upload-pack", self._fetch)
        self._host.add_route("POST", f"{base}/git-receive-pack", self._push)
        self._host.add_route("POST", base + "/info/lfs/{rest:.*}", _refuse_lfs)

    def _mirror(self, repository: str) -> Mirror:
        return Mirror(self._host.state_dir / "git" / f"{repository}.git")

    async def _token(self, repository: str) -> str | None:
        """Without the controller, the last token serves for as long as GitHub takes it."""
        if repository in self._tokens and not self._host.link.connected.is_set():
            return self._tokens[repository]
        with suppress(LinkDown):
            answer = await ask(self._host, GetReadToken(repository=repository))
            if answer.token:
                self._tokens[repository] = answer.token
            else:
                self._tokens.pop(repository, None)
                await asyncio.to_thread(shutil.rmtree, self._mirror(repository).folder, True)
        return self._tokens.get(repository)

    def _out_of_reach(self, repository: str) -> Refusal:
        if not self._host.link.connected.is_set():
            return Refusal("the controller cannot be reached; try again in a few minutes")
        if repository in self._tokens:
            return Refusal(f"GitHub does not serve {repository}; it may have been renamed")
        return Refusal(f"{repository} is not linked to you; ask your manager to link it")

    async def _refreshed(self, repository: str) -> Mirror:
        if (token := await self._token(repository)) is None:
            raise self._out_of_reach(repository)
        mirror = self._mirror(repository)
        async with self._turns[repository], asyncio.timeout(PUSH_SECONDS):
            await mirror.refresh(f"{self._github_url}/{repository}.git", token)
        return mirror

    async def _advertise(self, request: web.Request, caller: Caller) -> web.StreamResponse:
        if request.query.get("service") != "git-receive-pack":
            return await self._fetch(request, caller)
        mirror = await self._refreshed(_repository(request))
        return web.Response(
            body=push.advertisement(await mirror.refs()),
            content_type="application/x-git-receive-pack-advertisement",
        )

    async def _fetch(self, request: web.Request, _: Caller) -> web.StreamResponse:
        repository = _repository(request)
        headers = {name: request.headers[name] for name in FETCH_HEADERS if name in request.headers}
        if token := await self._token(repository):
            headers["Authorization"] = authorization(token)
        path = (
            "git-upload-pack" if request.method == "POST" else "info/refs?service=git-upload-pack"
        )
        body = await request.clone(client_max_size=MAX_FETCH_REQUEST_BYTES).read()
        try:
            async with (
                new_session() as session,
                session.request(
                    request.method,
                    f"{self._github_url}/{repository}.git/{path}",
                    data=body if request.method == "POST" else None,
                    headers=headers | {"User-Agent": "git/2 (vezoft-fleet)"},
                    allow_redirects=False,
                ) as upstream,
            ):
                if upstream.status >= 429:
                    raise Refusal(f"GitHub answered {upstream.status}; try again later")
                if upstream.status != 200:
                    raise self._out_of_reach(repository)
                reply = web.StreamResponse(headers={"Content-Type": upstream.content_type})
                await reply.prepare(request)
                async for chunk in upstream.content.iter_any():
                    await reply.write(chunk)
                return reply
        except aiohttp.ClientConnectorError as error:
            if repository in self._tokens:
                raise Refusal("GitHub cannot be reached; try again later") from error
            raise Refusal(
                f"{repository} is not linked to you, and public repositories can be read only "
                "while one is; ask your manager to link it"
            ) from error

    async def _push(self, request: web.Request, _: Caller) -> web.StreamResponse:
        repository = _repository(request)
        if "Content-Encoding" in request.headers:
            raise Refusal("a push must not be compressed")
        commands, pack = await push.read_commands(aiter(request.content.iter_any()))
        result = web.Response(content_type="application/x-git-receive-pack-result")
        if not commands.updates:
            return result  # git's probe before a large push
        try:
            answer = await self._answer(repository, commands, pack)
        except Refusal as refusal:
            answer = PushAnswer(message=str(refusal))
        except (LinkDown, aiohttp.ClientError, TimeoutError):
            answer = PushAnswer(message="the controller did not answer in time; push again later")
        async for _unread in pack:  # git listens only once it has sent everything
            pass
        result.body = push.report(commands, answer.message, accepted=answer.pushed)
        return result

    async def _answer(
        self, repository: str, commands: push.Commands, pack: AsyncIterator[bytes]
    ) -> PushAnswer:
        update = push.single_update(commands)
        mirror = self._mirror(repository)
        if not mirror.folder.exists():
            await self._refreshed(repository)
        async with self._turns[repository], asyncio.timeout(PUSH_SECONDS):
            return await take_push(self._host, mirror, repository, update, pack)


def _repository(request: web.Request) -> str:
    return push.normalise_repository("{owner}/{name}".format_map(request.match_info))


async def _refuse_lfs(request: web.Request, caller: Caller) -> web.StreamResponse:
    return web.json_response({"message": "Git LFS is not available to AI employees"}, status=501)
