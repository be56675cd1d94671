"""Installation tokens, each for one repository.

A token is on record before its first use, so that whatever happens next it can be revoked. One
that a crash takes before then has left no copy anywhere, and GitHub ends it within the hour.
"""

import logging
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import datetime, timedelta
from functools import lru_cache

import jwt
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from cryptography.hazmat.primitives.serialization import load_pem_private_key
from sqlalchemy import ColumnElement, delete, select, update
from sqlalchemy.orm import QueryableAttribute

from core.errors import Refusal
from core.link.git import PUSH_SECONDS
from fleet.controller import Controller
from fleet.github.api import Api, GitHubError
from fleet.github.settings import APP_KEY, GitHubSettings
from fleet.github.tables import InstallationToken, Repository
from fleet.store.base import new_id
from fleet.store.database import Transaction

REVOKE_TOPIC = "github-tokens"
LIFE = timedelta(hours=1)
RENEW_BEFORE = timedelta(minutes=10)

THIS_PROCESS = secrets.token_hex(8)

# What the App must be granted.
NEEDED = {
    **dict.fromkeys(("metadata", "checks", "statuses"), "read"),
    **dict.fromkeys(("contents", "pull_requests", "workflows"), "write"),
}
_EMPLOYEE_READS = {"contents": "read"}
_CONTROLLER_READS = dict.fromkeys(("contents", "pull_requests", "checks", "statuses"), "read")

log = logging.getLogger(__name__)


def died(process: QueryableAttribute[str | None]) -> ColumnElement[bool]:
    """One controller leads at a time, so any other process is dead or deposed."""
    return process.is_not(None) & (process != THIS_PROCESS)


def as_app(controller: Controller, name: str = "") -> Api:
    settings = controller.settings.table(GitHubSettings)
    if settings.app_id is None:
        raise Refusal("no GitHub App is set up; give app_id under [github] in fleet.toml")
    now = int(controller.clock.now().timestamp())
    claims = {"iss": str(settings.app_id), "iat": now - 60, "exp": now + 480}
    key = _app_key(controller.vault.require(APP_KEY))
    return Api(settings, name, jwt.encode(claims, key, "RS256"))


@lru_cache(maxsize=1)
def _app_key(pem: str) -> RSAPrivateKey:
    """Checking an RSA key takes far longer than signing with it."""
    with suppress(ValueError, TypeError):
        if isinstance(key := load_pem_private_key(pem.encode(), None), RSAPrivateKey):
            return key
    raise Refusal(f"the secret {APP_KEY} is not the App's RSA private key")


def _api(controller: Controller, token: InstallationToken) -> Api:
    age = controller.clock.now() - (token.expires_at - LIFE)
    settings = controller.settings.table(GitHubSettings)
    secret = controller.vault.unseal(token.sealed)
    return Api(settings, token.repository, secret, age.total_seconds())


def _mint(
    controller: Controller, repository: Repository, wanted: dict[str, str], employee_id: str | None
) -> InstallationToken:
    app = as_app(controller, repository.name)
    try:
        installation = app.get("installation")
    except GitHubError as error:
        if error.answer not in (301, 404):
            raise
        raise GitHubError(
            f"GitHub has no {repository.name} on which the App is installed; "
            "check the name, or install the App there",
            404,
        ) from None
    # What is left out is missed where it is needed. An empty set would ask for everything.
    granted = {key: level for key, level in wanted.items() if key in installation["permissions"]}
    permissions = {"metadata": "read"} | granted
    minted = app.send(
        "POST",
        f"/app/installations/{installation['id']}/access_tokens",
        {"repositories": [repository.name.partition("/")[2]], "permissions": permissions},
    )
    names = [each["full_name"].lower() for each in minted.get("repositories", ())]
    exact = names == [repository.name] and minted["permissions"] == permissions
    writes = "write" in wanted.values()
    lasts = timedelta(seconds=PUSH_SECONDS) if writes else LIFE
    token = InstallationToken(
        id=new_id("ght"),
        customer_id=repository.customer_id,
        repository=repository.name,
        employee_id=employee_id,
        writer=THIS_PROCESS if writes else None,
        sealed=controller.vault.seal(minted["token"]),
        revoke_at=controller.clock.now() + (lasts if exact else timedelta()),
        expires_at=datetime.fromisoformat(minted["expires_at"]),
    )
    api = _api(controller, token)
    try:
        with controller.write() as db:
            db.add(token)
    except BaseException:
        _end_on_github(api)  # no later round would know of it
        raise
    if not exact:
        _revoke(controller, token)
        raise GitHubError("GitHub made a token with another scope than was asked for")
    return token


def _kept(controller: Controller, repository: Repository, employee_id: str | None) -> Api | None:
    with controller.read() as db:
        token = db.scalar(
            select(InstallationToken)
            .filter_by(customer_id=repository.customer_id, repository=repository.name)
            .filter_by(employee_id=employee_id, writer=None)
            .where(InstallationToken.revoke_at > db.now + RENEW_BEFORE)
        )
    return _api(controller, token) if token else None


def reader(controller: Controller, repository: Repository) -> Api:
    return _kept(controller, repository, None) or _api(
        controller, _mint(controller, repository, _CONTROLLER_READS, None)
    )


def read_token(controller: Controller, repository: Repository, employee_id: str) -> str:
    """For the daemon, which can use it at once."""
    if kept := _kept(controller, repository, employee_id):
        return kept.token
    api = _api(controller, _mint(controller, repository, _EMPLOYEE_READS, employee_id))
    api.await_git("git-upload-pack")
    return api.token


@contextmanager
def writing(
    controller: Controller, repository: Repository, *writes: str, employee_id: str | None = None
) -> Iterator[Api]:
    wanted = {"contents": "read"} | dict.fromkeys(writes, "write")
    token = _mint(controller, repository, wanted, employee_id)
    try:
        yield _api(controller, token)
    finally:
        _revoke(controller, token)


def _revoke(controller: Controller, token: InstallationToken) -> None:
    this = InstallationToken.id == token.id
    with controller.read() as db:
        if db.get(InstallationToken, token.id) is None:
            return
    # A write token must not live on until the account's rate limit is reset.
    api = replace(_api(controller, token), heeds_rate_limit=token.writer is None)
    ended = token.expires_at <= controller.clock.now() or _end_on_github(api)
    with controller.write() as db:
        again = update(InstallationToken).values(revoke_at=db.now)
        db.execute((delete(InstallationToken) if ended else again).where(this))


def _end_on_github(api: Api) -> bool:
    try:
        api.send("DELETE", "/installation/token")
    except GitHubError as error:
        if error.answer != 401:  # which, once a new token has had its time, means revoked
            log.warning("a token for %s is not yet revoked: %s", api.repository, error)
            return False
    return True


def revoke_soon(db: Transaction, **which: str) -> None:
    db.execute(update(InstallationToken).filter_by(**which).values(revoke_at=db.now))
    db.announce(REVOKE_TOPIC)


def revoke_due(controller: Controller) -> None:
    with controller.read() as db:
        due = (InstallationToken.revoke_at <= db.now) | died(InstallationToken.writer)
        tokens = db.scalars(select(InstallationToken).where(due)).all()
    for token in sorted(tokens, key=lambda token: token.writer is None):
        _revoke(controller, token)


def revoke_all(controller: Controller, customer_id: str) -> None:
    with controller.write() as db:
        revoke_soon(db, customer_id=customer_id)
    revoke_due(controller)
