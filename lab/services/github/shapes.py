"""GitHub's replies, with every field that its description requires."""

from collections.abc import Sequence
from typing import TypeVar

from fastapi import Request, Response

from lab.services.github.bare import EMPTY_TREE
from lab.services.github.state import BOT, Check, Json, Pull, Repository, Review

API = "https://api.github.com"
WEB = "https://github.com"
TIME = "2026-01-01T00:00:00Z"
TIMES = {"created_at": TIME, "updated_at": TIME}

_USER_LINKS = """avatar events followers following gists html organizations received_events repos
    starred subscriptions"""
_REPOSITORY_LINKS = """archive assignees blobs branches collaborators comments commits compare
    contents contributors deployments downloads events forks git_commits git_refs git_tags hooks
    issue_comment issue_events issues keys labels languages merges milestones notifications pulls
    releases stargazers statuses subscribers subscription tags teams trees git ssh svn"""
_REPOSITORY_COUNTS = """forks forks_count open_issues open_issues_count size stargazers_count
    watchers watchers_count network_count subscribers_count"""
_REPOSITORY_FLAGS = """fork archived disabled has_issues has_projects has_wiki has_pages
    has_discussions has_downloads allow_rebase_merge"""
_PULL_LINKS = "comments commits statuses issue review_comments review_comment"

T = TypeVar("T")


def page(request: Request, response: Response, items: Sequence[T], size: int = 30) -> list[T]:
    if "per_page" in request.query_params:
        size = min(100, int(request.query_params["per_page"]))
    number = int(request.query_params.get("page", 1))
    if number * size < len(items):
        following = request.url.include_query_params(page=number + 1)
        response.headers["Link"] = f'<{following}>; rel="next"'
    return list(items[(number - 1) * size : number * size])


def _links(url: str, names: str) -> Json:
    return {"url": url} | {f"{name}_url": f"{url}/{name}" for name in names.split()}


def _nulls(names: str) -> Json:
    return dict.fromkeys(names.split())


def _identity(prefix: str, number: int) -> Json:
    return {"id": number, "node_id": f"{prefix}_{number}"}


def api_url(repository: Repository, path: str = "") -> str:
    return f"{API}/repos/{repository.full_name}{path}"


def user(login: str) -> Json:
    return _links(f"{API}/users/{login.removesuffix('[bot]')}", _USER_LINKS) | {
        **_identity("U", sum(login.encode())),
        "login": login,
        "gravatar_id": "",
        "site_admin": False,
        "type": "Bot" if login == BOT else "User",
    }


def repository(of: Repository) -> Json:
    return {
        **_links(api_url(of), _REPOSITORY_LINKS),
        **dict.fromkeys(_REPOSITORY_COUNTS.split(), 0),
        **dict.fromkeys(_REPOSITORY_FLAGS.split(), False),
        **_nulls("description homepage language mirror_url license"),
        **_identity("R", of.id),
        **TIMES,
        "pushed_at": TIME,
        "name": of.name,
        "full_name": of.full_name,
        "owner": user(of.owner),
        "private": of.private,
        "visibility": "private" if of.private else "public",
        "topics": [],
        "html_url": f"{WEB}/{of.full_name}",
        "clone_url": f"{WEB}/{of.full_name}.git",
        "default_branch": "main",
        "allow_merge_commit": "merge" in of.merge_methods,
        "allow_squash_merge": "squash" in of.merge_methods,
    }


def commit(of: Repository, sha: str) -> Json:
    shown = of.bare.git("show", "-s", "--format=%T%n%P%n%an%n%ae%n%aI%n%cn%n%ce%n%cI%n%B.", sha)
    tree, parents, *people, message = shown.removesuffix(".").split("\n", 8)
    url = api_url(of, f"/commits/{sha}")
    return {
        **_links(url, "html comments"),
        **_nulls("author committer"),
        "sha": sha,
        "node_id": f"C_{sha}",
        "parents": [
            {"sha": p} | _links(api_url(of, f"/commits/{p}"), "html") for p in parents.split()
        ],
        "commit": {
            "url": url,
            "author": dict(zip(("name", "email", "date"), people[:3], strict=True)),
            "committer": dict(zip(("name", "email", "date"), people[3:], strict=True)),
            "message": message.rstrip("\n"),
            "comment_count": 0,
            "verification": _nulls("signature payload verified_at")
            | {"verified": False, "reason": "unsigned"},
            "tree": {"sha": tree, "url": api_url(of, f"/git/trees/{tree}")},
        },
    }


def files(of: Repository, base: str | None, head: str) -> list[Json]:
    links = {f"{name}_url": api_url(of, f"/{name}") for name in ("blob", "raw", "contents")}
    return [entry | links for entry in of.bare.diff(base or EMPTY_TREE, head)]


def pull(of: Repository, shown: Pull) -> Json:
    url = api_url(of, f"/pulls/{shown.number}")
    ends = zip(("base", "head"), (shown.base, shown.head), of.ends(shown), strict=True)
    return {
        **_links(url, f"{_PULL_LINKS} diff patch"),
        **_nulls("assignee milestone auto_merge active_lock_reason"),
        **_identity("PR", shown.id),
        **TIMES,
        **{
            end: {"ref": ref, "sha": sha, "label": f"{of.owner}:{ref}"}
            | {"repo": repository(of), "user": user(of.owner)}
            for end, ref, sha in ends
        },
        "_links": {name: {"href": url} for name in f"{_PULL_LINKS} html self".split()},
        **{name: [] for name in ("labels", "assignees", "requested_reviewers", "requested_teams")},
        "html_url": f"{WEB}/{of.full_name}/pull/{shown.number}",
        "number": shown.number,
        "title": shown.title,
        "body": shown.body,
        "state": "open" if shown.open else "closed",
        "closed_at": None if shown.open else TIME,
        "merged_at": TIME if shown.merge_commit else None,
        "draft": False,
        "locked": False,
        "user": user(BOT),
        "author_association": "NONE",
    }


def _remark(of: Repository, on: Pull, number: int, sha: str, author: str, body: str) -> Json:
    url = api_url(of, f"/pulls/{on.number}")
    return {
        **_identity("PRR", number),
        "user": user(author),
        "body": body,
        "commit_id": sha,
        "html_url": url,
        "pull_request_url": url,
        "author_association": "MEMBER",
        "_links": {name: {"href": url} for name in ("html", "pull_request", "self")},
    }


def review(of: Repository, on: Pull, number: int, sha: str, given: Review) -> Json:
    remark = _remark(of, on, number, sha, given.author, given.body)
    return remark | {"state": given.state, "submitted_at": TIME}


def review_comments(of: Repository, on: Pull, number: int, sha: str, given: Review) -> list[Json]:
    return [
        _remark(of, on, number * 1000 + index, sha, given.author, body)
        | TIMES
        | {"url": api_url(of), "path": path, "line": 1, "diff_hunk": "", "original_commit_id": sha}
        | {"pull_request_review_id": number}
        for index, (path, body) in enumerate(given.comments.items())
    ]


def app(number: int, slug: str) -> Json:
    return {
        **_identity("A", number),
        **TIMES,
        **dict.fromkeys(("external_url", "html_url"), f"{WEB}/apps/{slug}"),
        "owner": user(slug),
        "name": slug,
        "slug": slug,
        "description": None,
        "permissions": {},
        "events": [],
    }


def check_run(of: Repository, sha: str, number: int, check: Check) -> Json:
    url = api_url(of, f"/check-runs/{number}")
    output = {"title": None, "summary": check.summary, "text": None, "annotations_count": 0}
    return {
        **_links(url, "html details"),
        **_identity("CR", number),
        "name": check.name,
        "head_sha": sha,
        "status": "completed" if check.conclusion else "in_progress",
        "conclusion": check.conclusion,
        "started_at": TIME,
        "completed_at": TIME if check.conclusion else None,
        "external_id": "",
        "check_suite": {"id": 1},
        "output": output | {"annotations_url": url},
        "app": app(check.app_id, "github-actions"),
        "pull_requests": [],
    }


def status(of: Repository, number: int, check: Check) -> Json:
    return {
        **_identity("SC", number),
        **_nulls("target_url avatar_url"),
        **TIMES,
        "url": api_url(of, f"/statuses/{number}"),
        "context": check.name,
        "state": check.conclusion or "pending",
        "description": check.summary,
    }
