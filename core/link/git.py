"""Repositories and pushes between a computer and the controller.

Questions go on the link. A change and a pack can be large, so they go by HTTPS:

- `CHANGE_PATH` takes JSON lines: a `Proposal`, then each `Commit` (oldest first, without files)
  followed by its `FileChange`s. It files the request.
- `PUSH_PATH` takes git's own receive-pack request, with the single-use key in `KEY_HEADER`.

Both answer with a `PushAnswer`.
"""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from core.link.messages import Call, Message

CHANGE_PATH = "/machine/git/change"
PUSH_PATH = "/machine/git/push"
KEY_HEADER = "Fleet-Push-Key"
PUSH_SECONDS = 30 * 60

MAX_COMMITS = 1_000
MAX_FILES = 50_000
MAX_CHANGE_BYTES = 128 * 1024 * 1024

ObjectId = Annotated[str, Field(pattern=r"^[0-9a-f]{40}$")]
Path = Annotated[str, Field(max_length=4096)]


def author_name(employee: str) -> str:
    return f"{employee} (AI employee)"


class FileChange(BaseModel):
    path: Path
    previous_path: Path | None = None
    blob: ObjectId | None  # None when the file is removed
    mode: str = Field(pattern=r"^[0-7]{6}$")
    content: Literal["text", "binary", "submodule"] = "text"
    hunks: str = ""  # as in `git diff`, from the first @@
    parent: int = Field(default=0, ge=0, le=1)  # of the commit's, the one that it is changed from

    @property
    def paths(self) -> set[str]:
        return {self.path, self.previous_path or self.path}


class Commit(BaseModel):
    """A merge lists only its own files: see core/policy/merge_commits.py."""

    id: ObjectId
    parents: list[ObjectId] = Field(max_length=2)
    author: str = Field(max_length=500)
    committer: str = Field(max_length=500)
    message: str = Field(max_length=100_000)
    files: list[FileChange] = []


class Proposal(BaseModel):
    repository: str = Field(max_length=140)
    branch: str = Field(max_length=200)
    old: ObjectId
    commit: ObjectId
    rewrites: bool = False  # the branch loses commits that it has now


class PushAnswer(Message):
    message: str = ""  # for the employee; empty when no request is filed for this push
    key: str | None = Field(default=None, repr=False)
    pushed: bool = False


class StartPush(Call[PushAnswer]):
    """Spends an approval on a key, if there is one for exactly this."""

    proposal: Proposal


class ReadToken(Message):
    token: str | None = Field(repr=False)  # None when the repository is not linked


class GetReadToken(Call[ReadToken]):
    """Asked at each fetch, so that unlinking takes effect at once."""

    repository: str
