"""The push rule, and as much of git's wire protocol as it needs (gitprotocol-pack).

The daemon and the controller both apply it, so neither relies on the other having done so.
"""

import re
from collections.abc import AsyncIterator
from dataclasses import dataclass

from core.errors import Refusal

FLUSH = b"0000"
NO_COMMIT = "0" * 40
BRANCH_PREFIX = "ai/"
MAX_LINE_BYTES = 65_520
MAX_COMMANDS_BYTES = 256 * 1024
MAX_PACK_BYTES = 2 * 1024**3  # GitHub's own limit

_LENGTH = re.compile(rb"[0-9a-fA-F]{4}")
_SHALLOW = re.compile(rb"shallow [0-9a-f]{40}")
_COMMAND = re.compile(rb"([0-9a-f]{40}) ([0-9a-f]{40}) ([^\x00-\x20\x7f]{1,1024})")
_BRANCH = re.compile(r"ai(?:/\w(?:[\w+@#=,-]|\.(?!\.|/|\Z|lock(?:/|\Z)))*)+")
_REPOSITORY = re.compile(
    r"(?:(?:https?://|ssh://git@|git@)?(?:www\.)?github\.com[/:](?=.*/)"
    r"(?P<pasted>))?(?P<owner>[a-z0-9][a-z0-9_-]{0,38})/(?P<name>(?!\.\.?(?:/|\Z))[\w.-]{1,100}?)"
    r"(?:\.git)?(?(pasted)(?:[/?#].*)?|/?)",
    re.ASCII,
)


def normalise_repository(typed: str) -> str:
    """`owner/name` in lower case, from that or from an address copied out of GitHub."""
    found = _REPOSITORY.fullmatch(typed[:2000].strip().removeprefix("\ufeff").lower())
    if not found:
        raise Refusal(f"{typed[:100]!r} is not a GitHub repository; give OWNER/NAME or its address")
    return f"{found['owner']}/{found['name']}"


@dataclass(frozen=True)
class Update:
    old: str
    new: str
    ref: str

    @property
    def branch(self) -> str:
        return self.ref.removeprefix("refs/heads/")


@dataclass(frozen=True)
class Commands:
    updates: tuple[Update, ...]  # none in the probe that git sends before a large push
    capabilities: frozenset[str]


def packet(payload: bytes) -> bytes:
    return b"%04x%s" % (len(payload) + 4, payload)


def split_packets(data: bytes) -> tuple[list[bytes], bytes] | None:
    """The lines before the first flush and the bytes after it; None if more must be read."""
    lines: list[bytes] = []
    at = 0
    while len(header := data[at : at + 4]) == 4:
        if header == FLUSH:
            return lines, data[at + 4 :]
        if not _LENGTH.fullmatch(header) or not 4 < (length := int(header, 16)) <= MAX_LINE_BYTES:
            raise Refusal("this is not git's push protocol")
        lines.append(data[at + 4 : at + length])
        at += length
    return None


def parse_commands(lines: list[bytes]) -> Commands:
    updates: list[Update] = []
    capabilities = b""
    for line in (line.removesuffix(b"\n") for line in lines):
        if not updates:
            if _SHALLOW.fullmatch(line):
                continue
            line, _, capabilities = line.partition(b"\0")
        if not (found := _COMMAND.fullmatch(line)):
            raise Refusal("only a plain push with SHA-1 names is understood, not a signed one")
        updates.append(Update(*(part.decode(errors="replace") for part in found.groups())))
    return Commands(tuple(updates), frozenset(capabilities.decode(errors="replace").split()))


async def read_commands(body: AsyncIterator[bytes]) -> tuple[Commands, AsyncIterator[bytes]]:
    """Read a push up to its flush. What follows, the pack, is handed back unread."""
    start = b""
    while (split := split_packets(start)) is None:
        if len(start) > MAX_COMMANDS_BYTES:
            raise Refusal("the push names too many refs; push one branch")
        if (chunk := await anext(body, None)) is None:
            raise Refusal("the push was cut short")
        start += chunk
    return parse_commands(split[0]), _limited(split[1], body)


async def _limited(first: bytes, body: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    total = len(first)
    yield first
    async for chunk in body:
        if (total := total + len(chunk)) > MAX_PACK_BYTES:
            raise Refusal("a push can be at most 2 GiB")
        yield chunk


def check_branch(branch: str) -> None:
    if not branch.startswith(BRANCH_PREFIX):
        raise Refusal("only branches named ai/... can be pushed: git push origin HEAD:ai/TOPIC")
    if len(branch) > 200 or not _BRANCH.fullmatch(branch):
        raise Refusal("name the branch with up to 200 letters, digits, dots, hyphens and slashes")


def single_update(commands: Commands) -> Update:
    """The push rule: one `ai/` branch is created or moved, and nothing else."""
    if len(commands.updates) != 1:
        raise Refusal("push exactly one branch at a time, without tags")
    if "push-options" in commands.capabilities:
        raise Refusal("push options are not allowed")
    (update,) = commands.updates
    if not update.ref.startswith("refs/heads/"):
        raise Refusal("only branches can be pushed, not tags or other refs")
    if update.new == NO_COMMIT:
        raise Refusal("branches cannot be deleted")
    check_branch(update.branch)
    return update


def encode_update(update: Update) -> bytes:
    return packet(f"{update.old} {update.new} {update.ref}\0 report-status".encode()) + FLUSH


def advertisement(refs: list[tuple[str, str]]) -> bytes:
    """The answer that opens a push, from (commit, ref) pairs."""
    lines = [f"{commit} {ref}" for commit, ref in refs] or [f"{NO_COMMIT} capabilities^{{}}"]
    # Deletion is offered so that git sends it, and prints our reason for refusing.
    lines[0] += "\0report-status side-band-64k ofs-delta delete-refs object-format=sha1"
    listed = b"".join(packet(f"{line}\n".encode(errors="surrogateescape")) for line in lines)
    return packet(b"# service=git-receive-pack\n") + FLUSH + listed + FLUSH


def report(commands: Commands, message: str, *, accepted: bool) -> bytes:
    """The answer to a push. Git hides the body of an HTTP error, so a refusal is one of these."""
    summary = message.partition("\n")[0][:300]
    outcomes = [
        f"ok {update.ref}\n" if accepted else f"ng {update.ref} {summary}\n"
        for update in commands.updates
    ]
    status = b"".join(packet(line.encode()) for line in ["unpack ok\n", *outcomes]) + FLUSH
    if "side-band-64k" not in commands.capabilities:
        return status
    return _band(b"\2", f"{message}\n".encode()) + _band(b"\1", status) + FLUSH


def _band(number: bytes, data: bytes) -> bytes:
    room = MAX_LINE_BYTES - 5
    return b"".join(packet(number + data[at : at + room]) for at in range(0, len(data), room))


def refusal_in_report(reply: bytes, update: Update) -> str | None:
    """Why a server turned down `encode_update`'s push; None if it took it."""
    lines = [line.decode(errors="replace").strip() for line in (split_packets(reply) or [[]])[0]]
    if lines == ["unpack ok", f"ok {update.ref}"]:
        return None
    reasons = [line.removeprefix(f"ng {update.ref} ") for line in lines if line != "unpack ok"]
    return "; ".join(reasons)[:500] or "it gave no answer"
