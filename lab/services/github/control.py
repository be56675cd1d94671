"""What people and CI would do on GitHub, for `fleet lab`, the demo and tests."""

import hmac
import json
import logging
import shutil
import uuid
from datetime import timedelta

import httpx
from fastapi import APIRouter
from pydantic import BaseModel, Field

from lab.services.github import pulls, shapes
from lab.services.github.bare import Bare
from lab.services.github.state import (
    APP_PERMISSIONS,
    Check,
    Faults,
    GitHub,
    Hub,
    Json,
    Repository,
    Review,
    Rules,
    Token,
    new_id,
)

router = APIRouter()
REPOSITORY = "/repos/{owner}/{name}"
log = logging.getLogger(__name__)


class NewRepository(BaseModel):
    private: bool = True
    rules: Rules = Field(default_factory=Rules)
    merge_methods: list[str] = ["merge", "squash"]
    files: dict[str, str] = {"README.md": "A repository in the lab.\n"}


class NewCommit(BaseModel):
    files: dict[str, str]
    branch: str = "main"
    message: str = "Edit in the browser"


def deliver(github: GitHub, of: Repository, event: str, payload: Json) -> None:
    """As on GitHub, a delivery that fails is not tried again."""
    if github.webhook_url is None:
        return
    number = github.installations[of.owner.lower()]
    about = {"repository": shapes.repository(of), "sender": shapes.user(of.owner)}
    body = json.dumps(payload | about | {"installation": {"id": number, "node_id": "I"}}).encode()
    signature = hmac.new(github.webhook_secret.encode(), body, "sha256").hexdigest()
    headers = {
        "Content-Type": "application/json",
        "X-GitHub-Event": event,
        "X-GitHub-Delivery": str(uuid.uuid4()),
        "X-Hub-Signature-256": f"sha256={signature}",
    }
    try:
        # The controller has an authority of its own: this is the hook's `insecure_ssl` setting.
        httpx.post(github.webhook_url, content=body, headers=headers, timeout=10, verify=False)
    except httpx.HTTPError as error:
        log.warning("a webhook was not delivered: %s", error)


@router.put(REPOSITORY)
def create_repository(owner: str, name: str, new: NewRepository, github: Hub) -> Json:
    full_name = f"{owner}/{name}"
    with github.lock:
        if full_name.lower() in github.repositories:
            return {"folder": str(github.repository(owner, name).bare.folder)}
        bare = Bare(github.folder / f"{full_name.lower()}.git")
        shutil.rmtree(bare.folder, ignore_errors=True)  # of an earlier run of the lab
        bare.create()
        bare.write("main", new.files, "Start the project")
        github.installations.setdefault(owner.lower(), new_id())
        github.repositories[full_name.lower()] = Repository(
            full_name, bare, new.private, rules=new.rules, merge_methods=new.merge_methods
        )
    return {"folder": str(bare.folder)}


@router.post(REPOSITORY + "/commits")
def add_commit(owner: str, name: str, new: NewCommit, github: Hub) -> Json:
    return {"sha": github.repository(owner, name).bare.write(new.branch, new.files, new.message)}


@router.get(REPOSITORY + "/pulls")
def list_pulls(owner: str, name: str, github: Hub) -> list[Json]:
    of = github.repository(owner, name)
    return [pulls.in_full(of, pull) for pull in of.pulls]


@router.post(REPOSITORY + "/pulls/{number}/reviews")
def add_review(owner: str, name: str, number: int, review: Review, github: Hub) -> None:
    of = github.repository(owner, name)
    pull = of.pull(number)
    pull.reviews.append(added := (new_id(), of.ends(pull)[1], review))
    shown = shapes.review(of, pull, *added) | {"state": review.state.lower()}
    payload = {"action": "submitted", "review": shown, "pull_request": shapes.pull(of, pull)}
    deliver(github, of, "pull_request_review", payload)


@router.post(REPOSITORY + "/pulls/{number}/checks")
def add_check(owner: str, name: str, number: int, check: Check, github: Hub) -> None:
    of = github.repository(owner, name)
    sha, check_id = of.ends(of.pull(number))[1], new_id()
    of.checks.setdefault(sha, {})[check.name, check.as_status] = (check_id, check)
    if check.as_status:
        about = {"sha": sha, "name": of.full_name, "commit": shapes.commit(of, sha), "branches": []}
        deliver(github, of, "status", shapes.status(of, check_id, check) | about)
    else:
        run = shapes.check_run(of, sha, check_id, check)
        action = "completed" if check.conclusion else "created"
        deliver(github, of, "check_run", {"action": action, "check_run": run})


@router.post(REPOSITORY + "/tokens")
def personal_token(owner: str, name: str, github: Hub) -> Json:
    """One that the controller never made."""
    secret, expires_at = uuid.uuid4().hex, github.clock.now() + timedelta(days=1)
    github.tokens[secret] = Token(
        [github.repository(owner, name).full_name], APP_PERMISSIONS, expires_at
    )
    return {"token": secret}


@router.get("/held")
def held_pushes(github: Hub) -> int:
    return github.held_pushes


@router.get("/tokens")
def live_tokens(github: Hub) -> list[Json]:
    return [
        {"repositories": token.repositories, "permissions": token.permissions}
        for token in list(github.tokens.values())
        if github.is_live(token)
    ]


@router.put("/faults")
def set_faults(faults: Faults, github: Hub) -> None:
    github.faults = faults
