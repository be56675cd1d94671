"""What the stand-in knows besides git's own data, and who may see it."""

import base64
import itertools
import secrets
import threading
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from fastapi import Depends, Request
from pydantic import BaseModel

from core.clock import Clock
from lab.services.github.bare import Bare

APP_ID = 4711
BOT = "vezoft-fleet[bot]"
APP_PERMISSIONS = {
    "metadata": "read",
    "checks": "read",
    "statuses": "read",
    "contents": "write",
    "pull_requests": "write",
    "workflows": "write",
}

Json = dict[str, Any]
new_id = itertools.count(1000).__next__


class ApiError(Exception):
    def __init__(self, status: int, message: str) -> None:
        self.status, self.message = status, message


class Check(BaseModel):
    name: str
    conclusion: str | None = "success"  # None while it runs
    as_status: bool = False  # reported through the older commit status API
    app_id: int = 15368
    summary: str = ""


class Review(BaseModel):
    author: str = "reviewer"
    state: Literal["APPROVED", "CHANGES_REQUESTED", "COMMENTED", "DISMISSED"] = "COMMENTED"
    body: str = ""
    comments: dict[str, str] = {}  # by path


class Rules(BaseModel):
    """Of the default branch."""

    required_checks: list[str] = []
    required_approvals: int = 0
    classic: bool = False  # branch protection rather than a ruleset
    free_plan: bool = False  # on which a private repository cannot have rules


@dataclass
class Pull:
    number: int
    head: str
    base: str
    title: str
    body: str
    id: int = field(default_factory=new_id)
    open: bool = True
    merge_commit: str | None = None
    closed_at_commits: tuple[str, str] | None = None  # base and head
    reviews: list[tuple[int, str, Review]] = field(default_factory=list)  # id, commit, review


@dataclass
class Repository:
    full_name: str
    bare: Bare
    private: bool = True
    id: int = field(default_factory=new_id)
    rules: Rules = field(default_factory=Rules)
    merge_methods: list[str] = field(default_factory=lambda: ["merge", "squash"])
    pulls: list[Pull] = field(default_factory=list)
    checks: dict[str, dict[tuple[str, bool], tuple[int, Check]]] = field(default_factory=dict)

    @property
    def owner(self) -> str:
        return self.full_name.partition("/")[0]

    @property
    def name(self) -> str:
        return self.full_name.partition("/")[2]

    def pull(self, number: int) -> Pull:
        if not 0 < number <= len(self.pulls):
            raise ApiError(404, "Not Found")
        return self.pulls[number - 1]

    def ends(self, pull: Pull) -> tuple[str, str]:
        """The commits of its base and its head."""
        if pull.closed_at_commits:
            return pull.closed_at_commits
        return self.commit(f"refs/heads/{pull.base}"), self.commit(f"refs/heads/{pull.head}")

    def commit(self, name: str) -> str:
        if (found := self.bare.resolve(name)) is None:
            raise ApiError(404, "Not Found")
        return found

    def checks_of(self, commit: str) -> list[tuple[int, Check]]:
        return list(self.checks.get(commit, {}).values())


@dataclass
class Token:
    repositories: list[str]
    permissions: dict[str, str]
    expires_at: datetime
    revoked: bool = False
    unknown_for_uses: int = 0


class Faults(BaseModel):
    token_lag_uses: int = 0  # each new token gets this many 401s while it replicates
    base_modified_merges: int = 0  # this many merges get the passing 405
    hold_pushes: bool = False  # a push waits before it is read
    unreadable_checks: bool = False
    rate_limit_spent: bool = False


class GitHub:
    def __init__(self, folder: Path, clock: Clock | None = None) -> None:
        self.folder = folder
        self.clock = clock or Clock()
        key = rsa.generate_private_key(65537, 2048)
        self.public_key = key.public_key()
        self.app_key = key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.TraditionalOpenSSL,
            serialization.NoEncryption(),
        ).decode()
        self.webhook_secret = secrets.token_hex(20)
        self.webhook_url: str | None = None
        self.repositories: dict[str, Repository] = {}
        self.installations: dict[str, int] = {}  # by owner
        self.tokens: dict[str, Token] = {}
        self.faults = Faults()
        self.held_pushes = 0
        self.counted_calls = 0  # against the rate limit
        self.lock = threading.RLock()

    def repository(self, owner: str, name: str) -> Repository:
        if (found := self.repositories.get(f"{owner}/{name}".lower())) is None:
            raise ApiError(404, "Not Found")
        return found

    def is_live(self, token: Token) -> bool:
        return not token.revoked and self.clock.now() < token.expires_at


@dataclass
class Caller:
    github: GitHub
    token: Token | None

    def repository(self, owner: str, name: str, permission: str, level: str = "read") -> Repository:
        """As on GitHub, what is out of scope does not seem to exist."""
        repository = self.github.repository(owner, name)
        if not repository.private and level == "read":
            return repository
        if self.token is None or repository.full_name not in self.token.repositories:
            raise ApiError(404, "Not Found")
        if self.token.permissions.get(permission) not in (level, "write"):
            raise ApiError(403, "Resource not accessible by integration")
        return repository


async def _github(request: Request) -> GitHub:
    github: GitHub = request.app.state.github
    return github


async def _caller(request: Request) -> Caller:
    github = await _github(request)
    scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
    if not secret:
        return Caller(github, None)
    if scheme == "Basic":
        secret = base64.b64decode(secret).decode().removeprefix("x-access-token:")
    token = github.tokens.get(secret)
    if token is None or not github.is_live(token):
        raise ApiError(401, "Bad credentials")
    if token.unknown_for_uses > 0:
        token.unknown_for_uses -= 1
        raise ApiError(401, "Bad credentials")
    return Caller(github, token)


Hub = Annotated[GitHub, Depends(_github)]
Who = Annotated[Caller, Depends(_caller)]
