"""Describes everything in a push that is not yet upstream, commit by commit."""

import asyncio
from collections.abc import Iterator
from contextlib import suppress
from typing import IO

from pydantic import BaseModel, ValidationError

from agent_host.git.mirror import Mirror
from core.errors import Refusal, describe_invalid
from core.link.git import MAX_CHANGE_BYTES, MAX_COMMITS, Commit, FileChange, Proposal
from core.policy.filter import Hit, scan_file
from core.policy.filter.changes import place_in_commit, scan_change, scan_commit
from core.policy.merge_commits import own_paths

EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
SUBMODULE_MODE = "160000"


async def write_change(mirror: Mirror, proposal: Proposal, output: IO[bytes]) -> list[Hit]:
    """Write the lines that file the request, unless the filter finds something."""
    new = await mirror.words(
        "rev-list", "--reverse", "--topo-order", proposal.commit, "--not", "--branches"
    )
    if not new:
        raise Refusal("that commit is already on GitHub; commit your change first")
    if len(new) > MAX_COMMITS:
        raise Refusal(f"a push can hold at most {MAX_COMMITS:,} new commits")
    _write(output, proposal)
    for name in new:
        try:
            commit = _parse_commit(name, await mirror.run("cat-file", "commit", name))
            files = await _changed_files(mirror, commit)
        except ValidationError as error:
            raise Refusal(f"commit {name[:10]}: {describe_invalid(error)}") from error
        if hits := await _scan(mirror, commit, files):
            return hits
        for line in (commit, *files):
            _write(output, line)
    return []


def _write(output: IO[bytes], line: BaseModel) -> None:
    output.write(line.model_dump_json().encode() + b"\n")
    if output.tell() > MAX_CHANGE_BYTES:
        raise Refusal("the change is over 128 MiB of text; push it in parts")


def _text(raw: bytes) -> str:
    return raw.decode(errors="backslashreplace")


def _parse_commit(name: str, raw: bytes) -> Commit:
    head, _, message = _text(raw).partition("\n\n")
    headers = [line.partition(" ")[::2] for line in head.split("\n")]
    if [key for key, _ in headers if key != "parent"] != ["tree", "author", "committer"]:
        # A decider would not see what they hold.
        raise Refusal(f"commit {name[:10]} has a signature or other extra headers; make it plain")
    author, committer = (value.rsplit(" ", 2)[0] for _, value in headers[-2:])
    parents = [value for key, value in headers if key == "parent"]
    return Commit(id=name, parents=parents, author=author, committer=committer, message=message)


async def _changed_files(mirror: Mirror, commit: Commit) -> list[FileChange]:
    parents = commit.parents or [EMPTY_TREE]
    folders = await mirror.run("diff-tree", "-t", "-z", parents[0], commit.id)
    if f" {EMPTY_TREE} A\0".encode() in folders:
        raise Refusal(f"commit {commit.id[:10]} adds an empty folder, which no diff would show")
    files: list[FileChange] = []
    for number, parent in enumerate(parents):
        output = await mirror.run("diff-tree", "-M", "--raw", "-p", "-z", parent, commit.id)
        files += _parse_diff(output, number)
    if len(parents) == 1:
        return files
    fork = EMPTY_TREE
    with suppress(Refusal):  # they have no commit in common
        (fork,) = await mirror.words("merge-base", *parents)
    own = own_paths(
        [await _paths_between(mirror, parent, commit.id) for parent in parents],
        [await _paths_between(mirror, fork, parent) for parent in parents],
    )
    return [file for file in files if file.paths & own[file.parent]]


async def _paths_between(mirror: Mirror, old: str, new: str) -> set[str]:
    listed = await mirror.run("diff-tree", "-r", "--name-only", "-z", old, new)
    return set(_text(listed).split("\0")[:-1])


def _parse_diff(output: bytes, parent: int) -> Iterator[FileChange]:
    records, _, patch = output.partition(b"\0\0")
    fields = iter(_text(records).split("\0") if records else [])
    # Every line of a file's own text has a prefix, so none can be taken for this one.
    sections = iter(patch.removesuffix(b"\n").split(b"\ndiff --git "))
    for record in fields:
        old_mode, mode, _, blob, status = record[1:].split()
        previous_path = next(fields) if status[0] == "R" else None
        # A file that changes its type is shown as removed and then added.
        parts = [next(sections).partition(b"\n@@") for _ in range(2 if status == "T" else 1)]
        file = FileChange(
            path=next(fields),
            previous_path=previous_path,
            blob=None if status == "D" else blob,
            mode=mode,
            parent=parent,
            hunks="\n".join("@@" + _text(hunks) for _, found, hunks in parts if found),
        )
        if SUBMODULE_MODE in (old_mode, mode):
            file.content = "submodule"
        elif any(b"\nBinary files " in header for header, _, _ in parts):
            file.content = "binary"
        yield file


async def _scan(mirror: Mirror, commit: Commit, files: list[FileChange]) -> list[Hit]:
    def scan_text() -> list[Hit]:
        return scan_commit(commit) + [hit for file in files for hit in scan_change(commit, file)]

    hits = await asyncio.to_thread(scan_text)
    # Only the daemon has these bytes. One zero byte makes any file binary.
    for file in files:
        if file.content == "binary" and file.blob and not hits:
            content = await mirror.run("cat-file", "blob", file.blob)
            found = await asyncio.to_thread(scan_file, file.path, content)
            hits = [Hit(hit.kind, place_in_commit(hit, commit)) for hit in found]
    return hits
