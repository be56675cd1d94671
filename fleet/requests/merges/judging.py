"""Reads a pull request's change from GitHub, and says what in it keeps the merge for a person."""

import base64
from collections.abc import Iterator
from dataclasses import dataclass, field
from threading import Lock

from cachetools import LRUCache, cached

from core.link.git import FileChange
from fleet.controller import Controller
from fleet.github import history
from fleet.github.api import Api, GitHubError, Json
from fleet.requests import concerns
from fleet.requests.merges import ci
from fleet.requests.pushes.pull_requests import pushed_requests
from fleet.requests.rules import Decider
from fleet.requests.tables import PullRequest, State

MAX_SCRIPT_CHARS = 500_000


@dataclass
class Judgement:
    files: list[FileChange] = field(default_factory=list)
    concerns: list[str] = field(default_factory=list)


def judge(controller: Controller, reader: Api, pull: PullRequest, base: str) -> Judgement:
    judgement = Judgement()
    if pull.unverified:
        judgement.concerns.append(f"the pull request is unverified ({pull.unverified})")
    try:
        compared = history.compare(reader, base, pull.approved_commit)
        judgement.files = [_file_change(file) for file in compared.get("files", ())]
        judgement.concerns += _of_pushes(controller, pull, compared["commits"])
        judgement.concerns += _of_change(reader, compared)
    except GitHubError as error:
        if error.passing:
            raise
        judgement.concerns.append(f"it cannot be read in full, nor shown ({error})")
    return judgement


def _file_change(file: Json) -> FileChange:
    return FileChange(
        path=file["filename"],
        previous_path=file.get("previous_filename"),
        blob=None if file["status"] == "removed" else file["sha"],
        mode="100644",
        hunks=file.get("patch", "(GitHub shows no diff)" if _is_opaque(file) else ""),
    )


def _is_opaque(file: Json) -> bool:
    if "patch" in file:
        return "\n+Subproject commit " in file["patch"]
    only_renamed = file["status"] == "renamed" and file["changes"] == 0
    return not (only_renamed or file["sha"] == history.EMPTY_BLOB)


def _of_pushes(controller: Controller, pull: PullRequest, commits: list[Json]) -> list[str]:
    held = {commit["sha"] for commit in commits}
    with controller.read() as db:
        every = pushed_requests(db, pull.repository_id)
    pushes = [push for push in every if held.intersection(push.details["commits"])]
    found = {
        "an unapproved commit": held.difference(*(push.details["commits"] for push in pushes)),
        "an undone push": any(push.state is State.UNDONE for push in pushes),
        "an unverified push": not pull.unverified
        and any(push.details.get("unverified", True) for push in pushes),
        "a standing permission's push": any(push.decider is Decider.PERMISSION for push in pushes),
    }
    kept = [f"it holds {what}" for what, holds in found.items() if holds]
    return kept + [concern for push in pushes for concern in push.concerns]


def _of_change(reader: Api, compared: Json) -> Iterator[str]:
    files = history.compared_files(compared)
    changed = history.paths_of(files)
    size_bytes = sum(len(file.get("patch", "").encode()) for file in files)
    yield from concerns.of_files(sorted(changed), size_bytes, opaque=any(map(_is_opaque, files)))
    fork, base = compared["merge_base_commit"]["sha"], compared["base_commit"]["sha"]
    entries = history.tree(reader, base)
    pipeline = ci.trace(entries, changed, lambda path: _text(reader, entries[path]))
    if not pipeline.complete:
        yield "its CI has too many files to read"
    if run := sorted(changed & pipeline.runs):
        yield f"it changes a file that CI runs ({run[0]})"
    messages = [commit["commit"]["message"] for commit in compared["commits"]]
    if pipeline.skippable or ci.asks_to_skip(messages):
        yield "the employee's own text could skip checks"
    if fork != base:
        moved = history.paths_between(history.tree(reader, fork), entries)
        if any(concerns.is_configuration(path) or path in pipeline.runs for path in moved):
            yield "the base's CI settings changed since it branched"


@cached(
    LRUCache(8_000_000, getsizeof=lambda text: len(text) + 200),
    key=lambda reader, entry: (reader.repository, entry["sha"]),
    lock=Lock(),
)
def _text(reader: Api, entry: Json) -> str:
    if entry["type"] != "blob" or entry.get("size", 0) > MAX_SCRIPT_CHARS:
        return ""
    content = base64.b64decode(reader.get(f"git/blobs/{entry['sha']}")["content"])
    return content[:MAX_SCRIPT_CHARS].decode(errors="replace")
