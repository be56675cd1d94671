"""What a repository's CI runs, as far as its own files name it."""

import json
import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass

from fleet.requests.concerns import is_pipeline

MAX_READ_FILES = 150

_TASK_FILES = frozenset({"makefile", "package.json", "tox.ini", "noxfile.py", "justfile"})
_NOT_RUN = re.compile(r"(?i)\.(?:md|png|svg|jpe?g|gif)\Z|template|codeowners")
_SCRIPT = re.compile(r"(?:.*/)?[^./]+|.*\.(?:sh|bash|mk|ps1|bat|cmd|ya?ml)")
_WORD = re.compile(r"[\w.@+-]+(?:/[\w.@+-]+)*")
_SKIP_WORDS = re.compile(
    r"(?i)\[(?:(?:skip|no)[ _-](?:ci|actions)|(?:ci|actions)[ _-]skip)\]"
    r"|skip-checks: *true|\*\*\*NO_CI"
)
_READS_OWN_TEXT = re.compile(
    r"head_commit\.message|commits(?:\[\d+\]|\.\*)\.message|pull_request\.(?:title|body|head\.ref)"
    r"|COMMIT_(?:MESSAGE|TITLE)|commit_message"
)
_CONDITION_ON_BRANCH = re.compile(r"\bif:[^\n]{0,200}(?:head_ref|ref_name)")


@dataclass(frozen=True)
class Pipeline:
    runs: frozenset[str]  # files that it names, and those that its scripts name
    skippable: bool  # a message, title or branch name can decide what runs
    complete: bool


def asks_to_skip(messages: Iterable[str]) -> bool:
    return any(_SKIP_WORDS.search(message) for message in messages)


def trace(
    existing: Collection[str], changed: Iterable[str], read: Callable[[str], str]
) -> Pipeline:
    """Follow names from the CI settings through the scripts that they call."""
    by_ending: dict[str, list[str]] = {}
    for path in {*existing, *changed}:
        # A step may run in any folder, so a name means every file whose path ends with it.
        parts = path.split("/")
        for start in range(len(parts)):
            by_ending.setdefault("/".join(parts[start:]), []).append(path)
    waiting = [
        path
        for path in existing
        if (is_pipeline(path) and not _NOT_RUN.search(path)) or path.lower() in _TASK_FILES
    ]
    runs, skippable = set(waiting), False
    for _ in range(MAX_READ_FILES):
        if not waiting:
            break
        text = _commands(path := waiting.pop(), read(path))
        skippable |= bool(_READS_OWN_TEXT.search(text) or _CONDITION_ON_BRANCH.search(text))
        named = {path for name in _names(text) for path in by_ending.get(name, ())} - runs
        waiting += [path for path in named if path in existing and _SCRIPT.fullmatch(path)]
        runs |= named
    return Pipeline(frozenset(runs), skippable, complete=not waiting)


def _commands(path: str, text: str) -> str:
    """Of a package.json, only the scripts run; its other fields name the product's own files."""
    if not path.endswith("package.json"):
        return text
    try:
        return "\n".join(json.loads(text)["scripts"].values())
    except (ValueError, KeyError, TypeError, AttributeError):
        return ""


def _names(text: str) -> set[str]:
    names = set()
    for word in _WORD.findall(text):
        parts = [part for part in word.split("/") if part.strip(".")]
        # What comes first may be a variable, as in $ROOT/scripts/test.
        names |= {"/".join(parts), "/".join(parts[1:])}
    modules = re.findall(r"-m +([\w.]+)", text)
    return names | {f"{module.replace('.', '/')}.py" for module in modules}
