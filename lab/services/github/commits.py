"""Reading a repository: refs, commits, trees, checks and branch rules."""

import base64

from fastapi import APIRouter, Request, Response

from lab.services.github import shapes
from lab.services.github.metering import MeteredRoute
from lab.services.github.state import ApiError, Json, Who

router = APIRouter(prefix="/repos/{owner}/{name}", route_class=MeteredRoute)


@router.get("")
def repository(owner: str, name: str, who: Who) -> Json:
    shown = shapes.repository(who.repository(owner, name, "metadata"))
    # GitHub tells the ways of merging only to those who may write.
    writes = who.token is not None and who.token.permissions.get("contents") == "write"
    return {key: value for key, value in shown.items() if writes or not key.startswith("allow_")}


@router.get("/git/ref/heads/{branch:path}")
def reference(owner: str, name: str, branch: str, who: Who) -> Json:
    of = who.repository(owner, name, "contents")
    sha = of.commit(f"refs/heads/{branch}")
    url = shapes.api_url(of, f"/git/refs/heads/{branch}")
    target = {"type": "commit", "sha": sha, "url": shapes.api_url(of, f"/git/commits/{sha}")}
    return {"ref": f"refs/heads/{branch}", "node_id": "REF_1", "url": url, "object": target}


@router.get("/git/trees/{sha}")
def tree(owner: str, name: str, sha: str, who: Who, recursive: str = "") -> Json:
    of = who.repository(owner, name, "contents")
    listing = of.bare.git("ls-tree", "-z", *(["-rt"] if recursive else []), of.commit(sha))
    entries = [
        dict(zip(("mode", "type", "sha"), about.split(), strict=True), path=path)
        for about, _, path in (line.partition("\t") for line in listing.split("\0")[:-1])
    ]
    return {"sha": sha, "tree": entries, "truncated": False}


@router.get("/git/blobs/{sha}")
def blob(owner: str, name: str, sha: str, who: Who) -> Json:
    of = who.repository(owner, name, "contents")
    content = of.bare.run("cat-file", "blob", "--end-of-options", sha)
    return {
        "sha": sha,
        "node_id": f"B_{sha}",
        "url": shapes.api_url(of, f"/git/blobs/{sha}"),
        "size": len(content),
        "encoding": "base64",
        "content": base64.encodebytes(content).decode(),
    }


@router.get("/commits/{ref}")
def commit(owner: str, name: str, ref: str, who: Who, request: Request, response: Response) -> Json:
    of = who.repository(owner, name, "contents")
    shown = shapes.commit(of, of.commit(ref))
    parent = next((parent["sha"] for parent in shown["parents"]), None)
    files = shapes.files(of, parent, shown["sha"])[:3000]
    return shown | {"files": shapes.page(request, response, files, size=300)}


@router.get("/compare/{ends:path}")
def compare(owner: str, name: str, ends: str, who: Who) -> Json:
    of = who.repository(owner, name, "contents")
    base, head = (of.commit(end) for end in ends.split("..."))
    if (fork := of.bare.attempt("merge-base", base, head)) is None:
        raise ApiError(404, f"No common ancestor between {base} and {head}.")
    ahead, behind = of.bare.commits(base, head), of.bare.commits(head, base)
    url = shapes.api_url(of, f"/compare/{ends}")
    return {
        **dict.fromkeys(("url", "html_url", "permalink_url", "diff_url", "patch_url"), url),
        "base_commit": shapes.commit(of, base),
        "merge_base_commit": shapes.commit(of, fork),
        "status": ("identical", "ahead", "behind", "diverged")[bool(ahead) + 2 * bool(behind)],
        "ahead_by": len(ahead),
        "behind_by": len(behind),
        "total_commits": len(ahead),
        "commits": [shapes.commit(of, sha) for sha in ahead[-250:]],
        "files": shapes.files(of, fork, head)[:300],  # nothing says that there were more
    }


@router.get("/commits/{ref}/check-runs")
def check_runs(
    owner: str, name: str, ref: str, who: Who, request: Request, response: Response
) -> Json:
    of = who.repository(owner, name, "checks")
    if who.github.faults.unreadable_checks:
        raise ApiError(403, "Resource not accessible by integration")
    sha = of.commit(ref)
    runs = [shapes.check_run(of, sha, *each) for each in of.checks_of(sha) if not each[1].as_status]
    return {"total_count": len(runs), "check_runs": shapes.page(request, response, runs)}


@router.get("/commits/{ref}/status")
def status(owner: str, name: str, ref: str, who: Who, request: Request, response: Response) -> Json:
    of = who.repository(owner, name, "statuses")
    sha = of.commit(ref)
    statuses = [shapes.status(of, *each) for each in of.checks_of(sha) if each[1].as_status]
    states = {each["state"] for each in statuses}
    unsettled = "failure" if states & {"failure", "error"} else "pending"  # also with none at all
    return {
        "state": "success" if states == {"success"} else unsettled,
        "sha": sha,
        "total_count": len(statuses),
        "statuses": shapes.page(request, response, statuses),
        "repository": shapes.repository(of),
        "commit_url": shapes.api_url(of, f"/commits/{sha}"),
        "url": shapes.api_url(of, f"/commits/{sha}/status"),
    }


@router.get("/rules/branches/{branch:path}")
def rules(owner: str, name: str, branch: str, who: Who) -> list[Json]:
    given = who.repository(owner, name, "metadata").rules
    if given.free_plan:
        raise ApiError(403, "Upgrade to GitHub Pro or make this repository public")
    if given.classic or branch != "main":
        return []
    checks = {
        "required_status_checks": [{"context": check} for check in given.required_checks],
        "strict_required_status_checks_policy": False,
    }
    reviews = {
        "required_approving_review_count": given.required_approvals,
        "dismiss_stale_reviews_on_push": False,
        "require_code_owner_review": False,
        "require_last_push_approval": False,
        "required_review_thread_resolution": False,
    }
    return [
        *[{"type": "required_status_checks", "parameters": checks}] * bool(given.required_checks),
        *[{"type": "pull_request", "parameters": reviews}] * bool(given.required_approvals),
    ]


@router.get("/branches/{branch:path}")
def branch(owner: str, name: str, branch: str, who: Who) -> Json:
    of = who.repository(owner, name, "contents")
    classic = of.rules.classic and branch == "main"
    contexts = of.rules.required_checks if classic else []
    required = {
        "enforcement_level": "everyone" if contexts else "off",
        "contexts": contexts,
        "checks": [{"context": context, "app_id": None} for context in contexts],
    }
    url = shapes.api_url(of, f"/branches/{branch}")
    return {
        "name": branch,
        "commit": shapes.commit(of, of.commit(f"refs/heads/{branch}")),
        "_links": {"html": url, "self": url},
        "protected": classic,
        "protection": {"enabled": classic, "required_status_checks": required},
        "protection_url": f"{url}/protection",
    }
