"""Reading a push: messages, file names and added lines."""

import re

from core.link.git import Commit, FileChange
from core.policy.filter import Hit, scan, scan_file

# Each keeps its line break, so a line of the result is the same line of the hunks.
_NOT_ADDED = re.compile(r"\n(?:\+|[^\n]*)")
_HUNK = re.compile(r"@@ -[\d,]+ \+(\d{1,12})")


def scan_commit(commit: Commit) -> list[Hit]:
    place = f"commit {commit.id[:10]}"
    return scan(commit.message, f"the message of {place}") + [
        Hit(hit.kind, f"the author of {place}")
        for hit in scan(f"{commit.author}\n{commit.committer}", "")
    ]


def scan_change(commit: Commit, file: FileChange) -> list[Hit]:
    if file.blob is None:
        return []
    hits = scan_file(file.path, _NOT_ADDED.sub("\n", "\n" + file.hunks)[1:])
    numbers = _numbers_in_file(file.hunks) if hits else []
    return [
        Hit(hit.kind, place_in_commit(hit, commit), hit.line and numbers[hit.line - 1])
        for hit in hits
    ]


def place_in_commit(hit: Hit, commit: Commit) -> str:
    return f"{hit.place} of commit {commit.id[:10]}"


def _numbers_in_file(hunks: str) -> list[int]:
    numbers, number = [], 1
    for line in hunks.split("\n"):
        numbers.append(number)
        if header := _HUNK.match(line):
            number = int(header[1])
        elif line[:1] in ("+", " "):
            number += 1
    return numbers
