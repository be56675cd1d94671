"""The daemon's own copy of a repository, which the employee cannot write.

It holds GitHub's branches, and under refs/staged the commits that wait for a decision. Only
objects come from the employee: no hook, setting, attribute or replacement of theirs is read.
"""

import asyncio
import base64
import os
import tempfile
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from core.errors import Refusal
from core.link.git import MAX_CHANGE_BYTES

KEPT_STAGED = 20
MEMORY_BYTES = 2 * 1024**3  # a small pack can describe an enormous tree
_ENVIRONMENT = {
    "PATH": os.defpath,
    "LC_ALL": "C",
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_TERMINAL_PROMPT": "0",
}


def authorization(token: str) -> str:
    return "Basic " + base64.b64encode(f"x-access-token:{token}".encode()).decode()


async def _feed(stdin: asyncio.StreamWriter, given: bytes | AsyncIterator[bytes]) -> None:
    try:
        with suppress(ConnectionError):  # git has given up, and says why
            if isinstance(given, bytes):
                stdin.write(given)
            else:
                async for chunk in given:
                    stdin.write(chunk)
                    await stdin.drain()
    finally:
        stdin.close()


@dataclass(frozen=True)
class Mirror:
    folder: Path
    environment: dict[str, str] = field(default_factory=dict)

    async def stream(
        self, *arguments: str, given: bytes | AsyncIterator[bytes] = b""
    ) -> AsyncGenerator[bytes, None]:
        pipe = asyncio.subprocess.PIPE
        with tempfile.TemporaryFile() as errors:
            process = await asyncio.create_subprocess_exec(
                *("prlimit", f"--data={MEMORY_BYTES}", "git", f"--git-dir={self.folder}"),
                *arguments,
                stdin=pipe,
                stdout=pipe,
                stderr=errors,
                env=_ENVIRONMENT | self.environment,
                limit=1 << 20,
            )
            assert process.stdin
            assert process.stdout
            feeding = asyncio.create_task(_feed(process.stdin, given))
            try:
                while chunk := await process.stdout.read(1 << 20):
                    yield chunk
                await feeding
                if await process.wait():
                    errors.seek(0)
                    said = " ".join(errors.read(400).decode(errors="replace").split())
                    raise Refusal(f"git {arguments[0]} failed in the daemon: {said}")
            finally:
                feeding.cancel()
                if process.returncode is None:
                    process.kill()

    async def run(self, *arguments: str, given: bytes | AsyncIterator[bytes] = b"") -> bytes:
        output = bytearray()
        async with aclosing(self.stream(*arguments, given=given)) as chunks:
            async for chunk in chunks:
                output += chunk
                if len(output) > MAX_CHANGE_BYTES:
                    raise Refusal("the change is over 128 MiB of text; push it in parts")
        return bytes(output)

    async def words(self, *arguments: str, given: bytes = b"") -> list[str]:
        output = await self.run(*arguments, given=given)
        return [word.decode(errors="surrogateescape") for word in output.split()]

    async def refresh(self, url: str, token: str) -> None:
        if not (self.folder / "HEAD").exists():
            self.folder.mkdir(parents=True, exist_ok=True)
            await self.run("init", "--quiet", "--bare", "--template=")
        for stale in self.folder.glob("refs/**/*.lock"):  # a killed git's; callers take turns
            stale.unlink()
        # In the environment, which only root can read; arguments are shown to everyone.
        credentials = {
            "GIT_CONFIG_COUNT": "1",
            "GIT_CONFIG_KEY_0": "http.extraHeader",
            "GIT_CONFIG_VALUE_0": f"Authorization: {authorization(token)}",
        }
        await replace(self, environment=credentials).run(
            "fetch", "--quiet", "--prune", "--no-tags", url, "+refs/heads/*:refs/heads/*"
        )

    async def refs(self) -> list[tuple[str, str]]:
        """Staged commits are offered as `.have`, so git does not send them a second time."""
        words = await self.words("for-each-ref", "--format=%(objectname) %(refname)")
        return [
            (commit, ref if ref.startswith("refs/heads/") else ".have")
            for commit, ref in zip(words[::2], words[1::2], strict=True)
        ]

    async def stage(self, commit: str, pack: AsyncIterator[bytes]) -> None:
        """Take in a pack, if it completes `commit` and holds nothing else."""
        objects = self.folder / "objects"
        with tempfile.TemporaryDirectory(dir=objects, prefix="tmp_") as incoming:
            quarantine = Mirror(
                self.folder,
                {
                    "GIT_OBJECT_DIRECTORY": incoming,
                    "GIT_ALTERNATE_OBJECT_DIRECTORIES": f"{objects}",
                },
            )
            sent = await quarantine._index(Path(incoming), pack)
            if await quarantine.words("cat-file", "-t", commit) != ["commit"]:
                raise Refusal("a branch must point at a commit")
            new = await quarantine.run("rev-list", "--objects", commit, "--not", "--all")
            unexplained = sent - {line[:40].decode() for line in new.split(b"\n")}
            # Git may send again what GitHub already has.
            reached = ("rev-list", "--objects", "--no-object-names", commit)
            if unexplained and unexplained - set(await quarantine.words(*reached)):
                raise Refusal("the pack holds objects that the commit does not reach")
            if new:
                # Compressed anew: git passes on the sender's bytes, which can hold more than they
                # unpack to.
                anew = ("pack-objects", "--no-reuse-object", "--compression=1", "--quiet")
                await quarantine.run(*anew, f"{objects}/pack/pack", given=new)
        staged = await self.words(
            "for-each-ref", "--sort=-committerdate", "--format=%(refname)", "refs/staged"
        )
        keep = f"refs/staged/{commit}"
        orders = [f"delete {ref}\n" for ref in staged[KEPT_STAGED:] if ref != keep]
        orders.append(f"update {keep} {commit}\n")
        await self.run("update-ref", "--stdin", given="".join(orders).encode())

    async def _index(self, incoming: Path, pack: AsyncIterator[bytes]) -> set[str]:
        """The objects that were sent, without the bases that git appends to a thin pack."""
        header = bytearray()

        async def noting_header() -> AsyncIterator[bytes]:
            async for chunk in pack:
                header.extend(chunk[: 12 - len(header)])
                yield chunk

        await self.run("index-pack", "--stdin", "--strict", "--fix-thin", given=noting_header())
        (index,) = incoming.glob("pack/*.idx")
        words = await self.words("show-index", given=index.read_bytes())
        by_offset = sorted(zip(map(int, words[::3]), words[1::3], strict=True))
        return {name for _, name in by_offset[: int.from_bytes(header[8:])]}

    async def pack(self, commit: str) -> AsyncIterator[bytes]:
        """What `commit` reaches and GitHub lacks."""
        upstream = await self.words("for-each-ref", "--format=^%(objectname)", "refs/heads")
        wanted = "".join(f"{revision}\n" for revision in (commit, *upstream)).encode()
        options = ("--revs", "--thin", "--stdout", "--delta-base-offset", "--quiet")
        async with aclosing(self.stream("pack-objects", *options, given=wanted)) as chunks:
            async for chunk in chunks:
                yield chunk
