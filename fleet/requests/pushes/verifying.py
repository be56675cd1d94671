"""Compares what the decider was shown with what GitHub now holds. A daemon may have lied."""

import re

from core.link.git import Commit, FileChange
from fleet.github.api import Api, GitHubError, Json

# GitHub stops listing there, without saying so.
MAX_COMPARED_FILES = 300
MAX_COMMIT_FILES = 3000
EMPTY_BLOB = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"

_HEADING = re.compile(r"^(@@ [-+\d, ]+ @@)[^\n]*", re.MULTILINE)
_SUBMODULE = re.compile(r"^[-+]Subproject commit [0-9a-f]{40}$", re.MULTILINE)


def compare(reader: Api, base: str, head: str) -> Json:
    compared: Json = reader.get(f"compare/{base}...{head}")
    if len(compared["commits"]) < compared["total_commits"]:
        raise GitHubError("GitHub lists only 250 commits", 413)
    return compared


def compared_files(compared: Json) -> list[Json]:
    files: list[Json] = compared.get("files", [])
    if len(files) >= MAX_COMPARED_FILES:
        raise GitHubError("GitHub lists only 300 files", 413)
    return files


def paths_of(files: list[Json]) -> set[str]:
    return {file[key] for file in files for key in ("filename", "previous_filename") if key in file}


def tree(reader: Api, commit: str) -> dict[str, Json]:
    listed = reader.get(f"git/trees/{commit}", recursive=1)
    if listed["truncated"]:
        raise GitHubError("GitHub lists only part of the repository's files", 413)
    return {entry["path"]: entry for entry in listed["tree"] if entry["type"] != "tree"}


def difference(
    reader: Api, base: str, shown: list[Commit], approved_before: set[str]
) -> str | None:
    """Why the push is unverified; None if GitHub holds just what was approved."""
    try:
        held = {each["sha"] for each in compare(reader, base, shown[-1].id)["commits"]}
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
    pages = reader.pages(f"commits/{shown.id}")
    held, files = pages[0]["commit"], [file for page in pages for file in page["files"]]
    if len(files) >= MAX_COMMIT_FILES:
        return "GitHub lists only 3,000 files"
    people = ["{name} <{email}>".format_map(held[role]) for role in ("author", "committer")]
    if (held["message"].strip(), people) != (
        shown.message.strip(),
        [shown.author, shown.committer],
    ):
        return "the message or author differs"
    if [parent["sha"] for parent in pages[0]["parents"]] != shown.parents:
        return "the parents differ"
    if len(shown.parents) > 1:
        own = paths_of(compared_files(reader.get(f"compare/{shown.parents[1]}...{shown.id}")))
        files = [file for file in files if own & paths_of([file])]
    by_path = {file["filename"]: file for file in files}
    if sorted(by_path) != sorted(file.path for file in shown.files):
        return "the files differ"
    if not all(_same_file(file, by_path[file.path]) for file in shown.files):
        return "the contents differ, or are too large to compare"
    # Shown without a diff, a file must be a renamed one, and not a binary passed off as that.
    silent = [f for f in shown.files if f.content == "text" and f.blob and not f.hunks]
    if unchanged := [file for file in silent if file.blob != EMPTY_BLOB]:
        before = tree(reader, shown.parents[0]) if shown.parents else {}
        if any(before.get(f.previous_path or f.path, {}).get("sha") != f.blob for f in unchanged):
            return "the contents differ"
    return None


def _same_file(shown: FileChange, held: Json) -> bool:
    patch = held.get("patch", "")
    return (
        (None if held["status"] == "removed" else held["sha"]) == shown.blob
        and held.get("previous_filename") == shown.previous_path
        and (bool(patch) or held["changes"] == 0)
        and _HEADING.sub(r"\1", patch) == _HEADING.sub(r"\1", shown.hunks)
        and (shown.content == "submodule" or not _SUBMODULE.search(patch))
    )
