"""Reads the change that a daemon describes, filters all of it, and files the request."""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from weakref import WeakValueDictionary

import anyio
from fastapi import Request as HttpRequest
from pydantic import ValidationError

from core.errors import Refusal, describe_invalid
from core.link.git import (
    CHANGE_PATH,
    MAX_CHANGE_BYTES,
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
from fleet.employees.tables import Employee
from fleet.errors import TooLarge
from fleet.filtering.guard import record_refusal
from fleet.github import links, tokens
from fleet.github.tables import Repository
from fleet.machines.tables import Machine
from fleet.requests import concerns, lifecycle
from fleet.requests.pushes import keys
from fleet.requests.rules import Kind
from fleet.requests.tables import Request
from fleet.routing import CallingMachine, TheController, machine_router
from fleet.uploads import spooled

MAX_KEPT_BYTES = 8 * 1024 * 1024
SMALL_CHANGE_BYTES = 1024 * 1024

# Threads of their own, of which one machine has one at a time.
_SMALL, _LARGE = anyio.CapacityLimiter(16), anyio.CapacityLimiter(2)
_turns: WeakValueDictionary[str, anyio.Lock] = WeakValueDictionary()

router = machine_router()


@dataclass
class Change:
    proposal: Proposal
    commits: list[Commit] = field(default_factory=list)
    hits: list[Hit] = field(default_factory=list)
    diff_bytes: int = 0
    label_bytes: int = 0  # of messages, authors and file names
    file_count: int = 0

    @property
    def size_bytes(self) -> int:
        return self.diff_bytes + self.label_bytes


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
        change.label_bytes += len((commit.author + commit.committer + commit.message).encode())
    else:
        file = FileChange.model_validate_json(line)
        change.commits[-1].files.append(file)
        change.hits += scan_change(change.commits[-1], file)
        change.file_count += 1
        change.label_bytes += len("".join(file.paths).encode())
        size_bytes = len(file.hunks.encode())
        change.diff_bytes += size_bytes
        if size_bytes and change.diff_bytes > MAX_KEPT_BYTES:
            file.hunks = f"({size_bytes:,} bytes that are NOT SHOWN: the change is over 8 MiB)"
    if len(change.commits) > MAX_COMMITS or change.file_count > MAX_FILES:
        raise TooLarge(f"a push can hold at most {MAX_COMMITS:,} commits and {MAX_FILES:,} files")
    if change.label_bytes > MAX_KEPT_BYTES:
        raise TooLarge("a push can hold at most 8 MiB of messages and file names")


def _marks(commits: list[Commit]) -> Iterator[str]:
    """An amended commit has a new name, but makes the same change."""
    for commit in commits:
        yield f"commit {commit.id}"
        if contents := sorted((file.path, file.blob or "") for file in commit.files):
            yield f"change {hashlib.sha256(json.dumps(contents).encode()).hexdigest()}"


def _request(change: Change, repository: Repository, employee: Employee) -> Request:
    proposal, commits = change.proposal, change.commits
    rewriting = ", rewriting its history" if proposal.rewrites else ""
    return Request(
        kind=Kind.PUSH,
        place=repository.name,
        repository_id=repository.id,
        branch=proposal.branch,
        exactly=proposal.commit,
        summary=f"push {proposal.commit[:10]} to {proposal.branch} of {repository.name}{rewriting}",
        details=proposal.model_dump()
        | {"commits": [commit.id for commit in commits], "bytes": change.size_bytes},
        change={"commits": [commit.model_dump() for commit in commits]},
        concerns=concerns.of_push(commits, change.size_bytes, author_name(employee.name)),
    )


def file_push(controller: Controller, machine: Machine, lines: Iterable[bytes]) -> PushAnswer:
    change = read_change(lines)
    proposal = change.proposal
    with controller.read() as db:
        employee, repository = keys.pusher(db, machine, proposal)
    base = links.refresh(controller, repository).default_branch
    if tokens.reader(controller, repository).tip(base) is None:
        # GitHub would make the first branch the default one.
        raise Refusal(f"{repository.name} is empty; a person must make its first commit")
    # With 50,000 files this takes seconds, for which no other writer should wait.
    new, marks = _request(change, repository, employee), list(_marks(change.commits))
    with controller.write() as db:
        employee, _ = keys.pusher(db, machine, proposal)
        if change.hits:
            act = f"a push to {repository.name}"
            return PushAnswer(message=record_refusal(db, employee, act, change.hits))
        request = keys.request_for(db, employee, proposal) or lifecycle.file(
            db, employee, new, marks
        )
        return keys.answer(db, request, proposal)


@router.post(CHANGE_PATH.removeprefix(router.prefix))
async def take_change(
    controller: TheController, machine: CallingMachine, request: HttpRequest
) -> PushAnswer:
    """The filter can take minutes over a large change, and no small one waits behind that."""
    async with (
        _turns.setdefault(machine.id, anyio.Lock()),
        spooled(request, MAX_CHANGE_BYTES) as lines,
    ):
        large = os.fstat(lines.fileno()).st_size > SMALL_CHANGE_BYTES
        return await anyio.to_thread.run_sync(
            file_push, controller, machine, lines, limiter=_LARGE if large else _SMALL
        )
