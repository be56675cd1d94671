"""The stand-in's replies, against models generated from GitHub's published description."""

import hmac
import importlib
import json
import os
import subprocess
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import httpx
import jwt
import pytest
from starlette.requests import Request
from starlette.responses import Response

from core.clock import ManualClock
from lab.loopback import serve_on_loopback
from lab.services.github import serve
from lab.services.github.state import APP_ID, GitHub

MODELS = importlib.import_module("githubkit_schemas.v2026_03_10.models")
SHOP = "/repos/acme/shop"


def conforms(model, reply):
    body = reply.raise_for_status().json()
    items = body if isinstance(body, list) else [body]
    assert items
    for item in items:
        getattr(MODELS, model).model_validate_json(json.dumps(item), strict=True)
    return body


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    github = GitHub(tmp_path_factory.mktemp("github"), ManualClock(datetime.now(UTC)))
    stand_in = serve(github)
    with (
        serve_on_loopback(stand_in.app) as served,
        serve_on_loopback(stand_in.control) as controls,
        httpx.Client(base_url=served.url, trust_env=False) as http,
        httpx.Client(base_url=controls.url, trust_env=False) as control,
    ):
        control.put(SHOP, json={"rules": {"required_checks": ["test"], "required_approvals": 1}})
        control.put("/repos/acme/other", json={})
        yield SimpleNamespace(github=github, http=http, control=control, url=served.url)


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def as_app(hub, lasts_s=500):
    now = int(hub.github.clock.now().timestamp())
    claims = {"iss": str(APP_ID), "iat": now - 60, "exp": now + lasts_s}
    return bearer(jwt.encode(claims, hub.github.app_key, "RS256"))


def mint(hub, **scope):
    number = conforms("Installation", hub.http.get(f"{SHOP}/installation", headers=as_app(hub)))[
        "id"
    ]
    path = f"/app/installations/{number}/access_tokens"
    return conforms("InstallationToken", hub.http.post(path, json=scope, headers=as_app(hub)))[
        "token"
    ]


def test_scope_expiry_and_revocation(hub):
    def status(token, path=SHOP, method="GET"):
        return hub.http.request(method, path, headers=bearer(token)).status_code

    assert conforms("Integration", hub.http.get("/app", headers=as_app(hub)))["id"] == APP_ID
    narrow = mint(hub, repositories=["shop"], permissions={"contents": "read"})
    everything = mint(hub, repositories=[])
    assert [status(narrow, path) for path in (SHOP, f"{SHOP}/pulls", "/repos/acme/other")] == [
        200,
        403,
        404,
    ]
    assert status(narrow, "/acme/shop/info/refs?service=git-receive-pack") == 403
    assert status(everything, "/repos/acme/other") == 200
    assert (status(narrow, "/installation/token", "DELETE"), status(narrow)) == (204, 401)
    hub.github.clock.advance(timedelta(hours=1))
    assert status(everything) == 401
    assert hub.http.get(f"{SHOP}/installation", headers=as_app(hub, 700)).status_code == 401


def test_pushes_meet_the_branch_rules_and_the_workflows_permission(hub, tmp_path):
    def git(*arguments):
        environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
        command = ["git", "-c", "user.name=a", "-c", "user.email=a@example.com", *arguments]
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )

    token = mint(hub, permissions={"contents": "write"})
    git("clone", hub.url.replace("//", f"//x-access-token:{token}@") + "/acme/shop.git", ".")
    git("commit", "--allow-empty", "-mEmpty")
    assert "GH013" in git("push", "origin", "HEAD:main").stderr
    assert git("push", "origin", "HEAD:side").returncode == 0
    (tmp_path / ".github/workflows").mkdir(parents=True)
    (tmp_path / ".github/workflows/ci.yml").touch()
    git("add", ".")
    git("commit", "-mWorkflow")
    assert "workflow" in git("push", "origin", "HEAD:side").stderr


def test_a_pull_requests_life_conforms_to_the_description(hub):
    deliveries = []

    async def receiver(scope, receive, send):
        request = Request(scope, receive)
        deliveries.append((request.headers, await request.body()))
        await Response()(scope, receive, send)

    def call(method, path, **body):
        return hub.http.request(method, SHOP + path, json=body or None, headers=headers)

    headers = bearer(mint(hub))
    files = {f"file{number}": "text\n" for number in range(2)}
    sha = hub.control.post(f"{SHOP}/commits", json={"branch": "ai/x", "files": files}).json()["sha"]
    pull = conforms("PullRequest", call("POST", "/pulls", head="ai/x", base="main", title="X"))
    assert call("POST", "/pulls", head="ai/x", base="main", title="X").status_code == 422
    assert call("GET", f"/commits/{sha}/status").json()["state"] == "pending"
    assert call("PUT", "/pulls/1/merge", sha=sha).status_code == 405
    with serve_on_loopback(receiver) as hook:
        hub.github.webhook_url = hook.url
        hub.control.post(f"{SHOP}/pulls/1/checks", json={"name": "test"})
        hub.control.post(f"{SHOP}/pulls/1/checks", json={"name": "old", "as_status": True})
        hub.control.post(
            f"{SHOP}/pulls/1/reviews", json={"state": "APPROVED", "comments": {"a": "b"}}
        )
    hooks = ("WebhookCheckRunCompleted", "WebhookStatus", "WebhookPullRequestReviewSubmitted")
    for model, (sent, body) in zip(hooks, deliveries, strict=True):
        signature = hmac.digest(hub.github.webhook_secret.encode(), body, "sha256").hex()
        assert sent["X-Hub-Signature-256"] == f"sha256={signature}"
        getattr(MODELS, model).model_validate_json(body)

    blob = conforms("GitTree", call("GET", f"/git/trees/{sha}?recursive=1"))["tree"][0]["sha"]
    for path, model in {
        "": "FullRepository",
        "/git/ref/heads/ai/x": "GitRef",
        f"/git/blobs/{blob}": "Blob",
        f"/commits/{sha}": "Commit",
        f"/compare/main...{sha}": "CommitComparison",
        f"/commits/{sha}/check-runs": "ReposOwnerRepoCommitsRefCheckRunsGetResponse200",
        f"/commits/{sha}/status": "CombinedCommitStatus",
        "/branches/main": "BranchWithProtection",
        "/pulls?head=acme:ai/x": "PullRequestSimple",
        "/pulls/1/reviews": "PullRequestReview",
        "/pulls/1/comments": "PullRequestReviewComment",
    }.items():
        conforms(model, call("GET", path))
    checks, reviews = call("GET", "/rules/branches/main").json()
    MODELS.RepositoryRuleRequiredStatusChecks.model_validate(checks)
    MODELS.RepositoryRulePullRequest.model_validate(reviews)
    assert 'rel="next"' in call("GET", f"/commits/{sha}?per_page=1").headers["Link"]

    assert call("PUT", "/pulls/1/merge", sha=pull["base"]["sha"]).status_code == 409
    conforms("PullRequestMergeResult", call("PUT", "/pulls/1/merge", sha=sha))
    assert conforms("PullRequest", call("GET", "/pulls/1"))["merged"]
