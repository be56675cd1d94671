"""Compares what the decider was shown with what GitHub now holds. A daemon may have lied."""

import re

from core.link.git import Commit, FileChange
from core.policy.merge_commits import own_paths
from fleet.github import history
from fleet.github.api import Api, GitHubError, Json

_HEADING = re.compile(r"^(@@ [-+\d, ]+ @@)[^\n]*", re.MULTILINE)
_SUBMODULE = re.compile(r"^[-+]Subproject commit [0-9a-f]{40}$", re.MULTILINE)


def difference(
    reader: Api, base: str, shown: list[Commit], approved_before: set[str]
) -> str | None:
    """Why the push is unverified; None if GitHub holds just what was approved."""
    try:
        held = {each["sha"] for each in history.compare(reader, base, shown[-1].id)["commits"]}
        named = {commit.id for commit in shown}
        if not named <= held <= named | approved_before:
            return "GitHub has other commits than the approved ones"
        for commit in shown:
            if found := _commit_difference(reader, commit):
                return f"in commit {commit.id[:10]}, {found}"
    except GitHubError as error:
        return f"it could not be read in full: {error}"
    return None


def _commit_difference(reader: Api, shown: Commit) -> str | None:
    held = history.whole_commit(reader, shown.id)
    about = held["commit"]
    people = ["{name} <{email}>".format_map(about[role]) for role in ("author", "committer")]
    same_message = about["message"].strip() == shown.message.strip()
    if not same_message or people != [shown.author, shown.committer]:
        return "the message or author differs"
    if [parent["sha"] for parent in held["parents"]] != shown.parents:
        return "the parents differ"
    sides = [held["files"]] if len(shown.parents) < 2 else _own_files(reader, shown, held["files"])
    files = {(side, file["filename"]): file for side, each in enumerate(sides) for file in each}
    if sorted(files) != sorted((file.parent, file.path) for file in shown.files):
        return "the files differ"
    if not all(_same_file(file, files[file.parent, file.path]) for file in shown.files):
        return "the contents differ, or are too large to compare"
    return None if _silent_files_are_unchanged(reader, shown) else "the contents differ"


def _own_files(reader: Api, merge: Commit, from_first: list[Json]) -> list[list[Json]]:
    first, second = merge.parents
    sides = [from_first, history.compared_files(reader.get(f"compare/{second}...{merge.id}"))]
    fork = reader.get(f"compare/{second}...{first}")["merge_base_commit"]["sha"]
    at_fork = history.tree(reader, fork)
    own = own_paths(
        [history.paths_of(files) for files in sides],
        [history.paths_between(at_fork, history.tree(reader, each)) for each in merge.parents],
    )
    return [
        [file for file in files if history.paths_of([file]) & paths]
        for files, paths in zip(sides, own, strict=True)
    ]


def _same_file(shown: FileChange, held: Json) -> bool:
    patch = held.get("patch", "")
    return (
        (None if held["status"] == "removed" else held["sha"]) == shown.blob
        and held.get("previous_filename") == shown.previous_path
        and (bool(patch) or held["changes"] == 0)
        and _HEADING.sub(r"\1", patch) == _HEADING.sub(r"\1", shown.hunks)
        and (shown.content == "submodule" or not _SUBMODULE.search(patch))
    )


def _silent_files_are_unchanged(reader: Api, shown: Commit) -> bool:
    """Shown without a diff, a file must be a renamed one, and not a binary passed off as that."""
    silent = [
        file
        for file in shown.files
        if file.content == "text" and not file.hunks and file.blob not in (None, history.EMPTY_BLOB)
    ]
    if not silent:
        return True
    before = [history.tree(reader, parent) for parent in shown.parents] or [{}]
    return all(
        before[file.parent].get(file.previous_path or file.path, {}).get("sha") == file.blob
        for file in silent
    )
