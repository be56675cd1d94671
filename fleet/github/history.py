"""Commits and files as GitHub lists them. A list that GitHub has cut short is an error."""

from collections.abc import Mapping

from fleet.github.api import Api, GitHubError, Json

# GitHub stops listing there, without saying so.
MAX_COMPARED_FILES = 300
MAX_COMMIT_FILES = 3000
EMPTY_BLOB = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"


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


def whole_commit(reader: Api, commit: str) -> Json:
    pages = reader.pages(f"commits/{commit}")
    files = [file for page in pages for file in page["files"]]
    if len(files) >= MAX_COMMIT_FILES:
        raise GitHubError("GitHub lists only 3,000 files", 413)
    return {**pages[0], "files": files}


def paths_of(files: list[Json]) -> set[str]:
    return {file[key] for file in files for key in ("filename", "previous_filename") if key in file}


def tree(reader: Api, commit: str) -> dict[str, Json]:
    listed = reader.get(f"git/trees/{commit}", recursive=1)
    if listed["truncated"]:
        raise GitHubError("GitHub lists only part of the repository's files", 413)
    return {entry["path"]: entry for entry in listed["tree"] if entry["type"] != "tree"}


def paths_between(old: Mapping[str, Json], new: Mapping[str, Json]) -> set[str]:
    """Where two trees differ."""
    before, after = (
        {(path, entry["mode"], entry["sha"]) for path, entry in each.items()} for each in (old, new)
    )
    return {path for path, _, _ in before ^ after}
