"""The App's own endpoints: installations and their tokens."""

import secrets
from datetime import timedelta
from typing import Annotated

import jwt
from fastapi import APIRouter, Header
from pydantic import BaseModel

from lab.services.github import shapes
from lab.services.github.state import APP_ID, APP_PERMISSIONS, ApiError, Hub, Json, Token, Who

router = APIRouter()
Authorization = Annotated[str, Header()]


class Scope(BaseModel):
    repositories: list[str] = []
    permissions: dict[str, str] = {}


def _require_app(github: Hub, authorization: str) -> None:
    try:
        claims = jwt.decode(
            authorization.removeprefix("Bearer "),
            github.public_key,
            algorithms=["RS256"],
            options={"verify_exp": False, "verify_iat": False, "require": ["exp", "iat", "iss"]},
        )
    except jwt.InvalidTokenError as error:
        raise ApiError(401, "A JSON web token could not be decoded") from error
    now = github.clock.now().timestamp()
    if str(claims["iss"]) != str(APP_ID) or not claims["iat"] <= now < claims["exp"] <= now + 600:
        raise ApiError(401, "The JSON web token's claims are not valid")


@router.get("/app")
def own_app(github: Hub, authorization: Authorization = "") -> Json:
    _require_app(github, authorization)
    return shapes.app(APP_ID, "vezoft-fleet") | {"permissions": APP_PERMISSIONS}


@router.get("/repos/{owner}/{name}/installation")
def installation(owner: str, name: str, github: Hub, authorization: Authorization = "") -> Json:
    _require_app(github, authorization)
    account = shapes.user(github.repository(owner, name).owner)
    if (number := github.installations.get(owner.lower())) is None:
        raise ApiError(404, "Not Found")
    return {
        **shapes.TIMES,
        **dict.fromkeys(("single_file_name", "suspended_by", "suspended_at")),
        "id": number,
        "app_id": APP_ID,
        "app_slug": "vezoft-fleet",
        "account": account,
        "target_id": account["id"],
        "target_type": "Organization",
        "repository_selection": "all",
        "permissions": APP_PERMISSIONS,
        "events": ["check_run", "pull_request", "pull_request_review", "status"],
        "html_url": f"{shapes.WEB}/settings/installations/{number}",
        "access_tokens_url": f"{shapes.API}/app/installations/{number}/access_tokens",
        "repositories_url": f"{shapes.API}/installation/repositories",
    }


@router.post("/app/installations/{number}/access_tokens", status_code=201)
def mint(number: int, scope: Scope, github: Hub, authorization: Authorization = "") -> Json:
    _require_app(github, authorization)
    installed = {
        repository.name.lower(): repository
        for repository in github.repositories.values()
        if github.installations.get(repository.owner.lower()) == number
    }
    if not installed:
        raise ApiError(404, "Not Found")
    # As on GitHub, an empty list means all of them.
    names = [name.lower() for name in scope.repositories] or list(installed)
    if not installed.keys() >= set(names):
        raise ApiError(422, "There is at least one repository that is not accessible")
    permissions = {"metadata": "read"} | (scope.permissions or APP_PERMISSIONS)
    if any(APP_PERMISSIONS.get(key) not in (level, "write") for key, level in permissions.items()):
        raise ApiError(422, "The permissions requested are not granted to this installation.")
    expires_at = github.clock.now() + timedelta(hours=1)
    secret = f"ghs_{APP_ID}_" + ".".join(secrets.token_urlsafe(size) for size in (27, 290, 64))
    github.tokens[secret] = Token(
        [installed[name].full_name for name in names],
        permissions,
        expires_at,
        unknown_for_uses=github.faults.token_lag_uses,
    )
    return {
        "token": secret,
        "expires_at": expires_at.strftime("%Y-%m-%dT%H:%M:%SZ"),
        "permissions": permissions,
        "repository_selection": "selected" if scope.repositories else "all",
        "repositories": [shapes.repository(installed[name]) for name in names],
    }


@router.delete("/installation/token", status_code=204)
def revoke(who: Who) -> None:
    if who.token is None:
        raise ApiError(401, "Requires authentication")
    who.token.revoked = True
