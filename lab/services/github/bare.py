"""The bare repository behind each of the stand-in's repositories."""

import os
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ENVIRONMENT = {
    "PATH": os.environ["PATH"],
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_LITERAL_PATHSPECS": "1",
    **{f"GIT_{role}_NAME": "GitHub" for role in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{role}_EMAIL": "noreply@github.com" for role in ("AUTHOR", "COMMITTER")},
}
EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
MAX_PATCH_BYTES = 500_000
_STATUSES = {"A": "added", "D": "removed", "M": "modified", "R": "renamed", "T": "changed"}

# It runs before the pushed objects leave their quarantine, so a refused push leaves none.
_PRE_RECEIVE = """#!/bin/sh
while read -r old new ref; do
    if [ "$ref" = "$PROTECTED_REF" ]; then
        echo "error: GH013: Repository rule violations found for $ref." >&2
        exit 1
    fi
    if [ -n "$WITHOUT_WORKFLOWS" ] &&
        [ -n "$(git rev-list -1 "$new" --not --branches -- .github/workflows 2>/dev/null)" ]; then
        echo "refusing to allow a GitHub App to update a workflow without permission" >&2
        exit 1
    fi
done
"""


@dataclass(frozen=True)
class Bare:
    folder: Path

    def create(self) -> None:
        self.folder.mkdir(parents=True)
        self.git("init", "--quiet", "--bare", "--template=", "--initial-branch=main")
        hook = self.folder / "hooks/pre-receive"
        hook.parent.mkdir()
        hook.write_text(_PRE_RECEIVE)
        hook.chmod(0o755)

    def run(self, *arguments: str, given: bytes = b"", **environment: str) -> bytes:
        return subprocess.run(
            ["git", f"--git-dir={self.folder}", *arguments],
            input=given,
            env=ENVIRONMENT | environment,
            capture_output=True,
            check=True,
        ).stdout

    def git(self, *arguments: str, given: bytes = b"", **environment: str) -> str:
        return self.run(*arguments, given=given, **environment).decode(errors="replace").strip("\n")

    def attempt(self, *arguments: str) -> str | None:
        try:
            return self.git(*arguments)
        except subprocess.CalledProcessError:
            return None

    def resolve(self, name: str) -> str | None:
        return self.attempt("rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")

    def tip(self, branch: str) -> str | None:
        return self.attempt("show-ref", "--verify", "--hash", f"refs/heads/{branch}")

    def commits(self, base: str, head: str) -> list[str]:
        return self.git("rev-list", "--reverse", "--topo-order", head, f"^{base}").split()

    def commit(self, tree: str, parents: Sequence[str], message: str) -> str:
        return self.git("commit-tree", tree, *(f"-p{p}" for p in parents), given=message.encode())

    def move(self, branch: str, commit: str) -> None:
        self.git("update-ref", f"refs/heads/{branch}", commit)

    def write(self, branch: str, files: Mapping[str, str], message: str) -> str:
        """Commit files to a branch, as a person would in the browser."""
        parent = self.tip(branch) or self.resolve("HEAD")
        with tempfile.TemporaryDirectory() as scratch:
            index = f"{scratch}/index"
            self.git("read-tree", parent or "--empty", GIT_INDEX_FILE=index)
            for path, text in files.items():
                blob = self.git("hash-object", "-w", "--stdin", given=text.encode())
                entry = f"100644,{blob},{path}"
                self.git("update-index", "--add", "--cacheinfo", entry, GIT_INDEX_FILE=index)
            tree = self.git("write-tree", GIT_INDEX_FILE=index)
        commit = self.commit(tree, [parent] if parent else [], message)
        self.move(branch, commit)
        return commit

    def merged_tree(self, base: str, head: str) -> str | None:
        """None if they conflict."""
        return self.attempt("merge-tree", "--write-tree", base, head)

    def diff(self, base: str, head: str) -> list[dict[str, Any]]:
        fields = iter(self.git("diff-tree", "-r", "-M", "-z", base, head).split("\0")[:-1])
        patches = iter(("\n" + self.git("diff-tree", "-p", "-M", base, head)).split("\ndiff --git"))
        next(patches)
        files = []
        for record in fields:
            _, _, old, new, letter = record.split()
            entry: dict[str, Any] = {"status": _STATUSES[letter[0]]}
            if letter[0] == "R":
                entry["previous_filename"] = next(fields)
            sections = [next(patches) for _ in range(2 if letter == "T" else 1)]
            patch = "\n".join(s[s.index("\n@@") + 1 :] for s in sections if "\n@@" in s)
            added, removed = patch.count("\n+"), patch.count("\n-")
            entry |= {"filename": next(fields), "sha": old if letter == "D" else new}
            entry |= {"additions": added, "deletions": removed, "changes": added + removed}
            files.append(entry | ({"patch": patch} if 0 < len(patch) <= MAX_PATCH_BYTES else {}))
        return files
