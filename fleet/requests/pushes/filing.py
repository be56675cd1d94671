"""Reads the change that a daemon describes, filters all of it, and files the request."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from pydantic import ValidationError

from core.errors import Refusal, describe_invalid
from core.link.git import (
    MAX_COMMITS,
    MAX_FILES,
    Commit,
    FileChange,
    Proposal,
    PushAnswer,
    author_name,
)
from core.policy.filter import Hit, scan
from core.policy.filter.changes import scan_change, scan_commit
from fleet.controller import Controller
from fleet.errors import TooLarge
from fleet.filtering.guard import record_refusal
from fleet.github import links, tokens
from fleet.machines.tables import Machine
from fleet.requests import concerns, lifecycle
from fleet.requests.pushes import keys
from fleet.requests.rules import Kind
from fleet.requests.tables import Request

MAX_KEPT_BYTES = 8 * 1024 * 1024


@dataclass
class Change:
    proposal: Proposal
    commits: list[Commit] = field(default_factory=list)
    hits: list[Hit] = field(default_factory=list)
    size_bytes: int = 0
    file_count: int = 0


def read_change(lines: Iterable[bytes]) -> Change:
    lines = iter(lines)
    try:
        change = Change(Proposal.model_validate_json(next(lines, b"")))
        change.hits += scan(change.proposal.branch, "the branch's name", code=True)
        for line in lines:
            _read_line(change, line)
    except ValidationError as error:
        raise Refusal(f"the change is malformed: {describe_invalid(error)}") from None
    if not change.commits or change.commits[-1].id != change.proposal.commit:
        raise Refusal("the change does not end at the commit that is pushed")
    return change


def _read_line(change: Change, line: bytes) -> None:
    if line.startswith(b'{"id":') or not change.commits:
        commit = Commit.model_validate_json(line)
        commit.files = []
        change.commits.append(commit)
        change.hits += scan_commit(commit)
        change.size_bytes += len(commit.message.encode())
    else:
        file = FileChange.model_validate_json(line)
        change.commits[-1].files.append(file)
        change.hits += scan_change(change.commits[-1], file)
        change.file_count += 1
        size_bytes = len(file.hunks.encode())
        change.size_bytes += size_bytes + len(file.path.encode())
        if size_bytes and change.size_bytes > MAX_KEPT_BYTES:
            file.hunks = f"({size_bytes:,} bytes that are NOT SHOWN: the change is over 8 MiB)"
    if len(change.commits) > MAX_COMMITS or change.file_count > MAX_FILES:
        raise TooLarge(f"a push can hold at most {MAX_COMMITS:,} commits and {MAX_FILES:,} files")


def _marks(commits: list[Commit]) -> Iterator[str]:
    """An amended commit has a new name, but makes the same change."""
    for commit in commits:
        yield f"commit {commit.id}"
        if contents := sorted((file.path, file.blob or "") for file in commit.files):
            yield f"change {hashlib.sha256(json.dumps(contents).encode()).hexdigest()}"


def file_push(controller: Controller, machine: Machine, lines: Iterable[bytes]) -> PushAnswer:
    change = read_change(lines)
    proposal, commits = change.proposal, change.commits
    with controller.read() as db:
        _, repository = keys.pusher(db, machine, proposal)
    base = links.refresh(controller, repository).default_branch
    if tokens.reader(controller, repository).tip(base) is None:
        # GitHub would make the first branch the default one.
        raise Refusal(f"{repository.name} is empty; a person must make its first commit")
    with controller.write() as db:
        employee, repository = keys.pusher(db, machine, proposal)
        if change.hits:
            act = f"a push to {repository.name}"
            return PushAnswer(message=record_refusal(db, employee, act, change.hits))
        request = keys.request_for(db, employee, proposal)
        if request is None:
            rewriting = ", rewriting its history" if proposal.rewrites else ""
            request = Request(
                kind=Kind.PUSH,
                place=repository.name,
                repository_id=repository.id,
                branch=proposal.branch,
                exactly=proposal.commit,
                summary=f"push {proposal.commit[:10]} to {proposal.branch} of {repository.name}"
                + rewriting,
                details=proposal.model_dump()
                | {"commits": [commit.id for commit in commits], "bytes": change.size_bytes},
                change={"commits": [commit.model_dump() for commit in commits]},
                concerns=concerns.of_push(commits, change.size_bytes, author_name(employee.name)),
            )
            lifecycle.file(db, employee, request, _marks(commits))
        return keys.answer(db, request, proposal)
