"""Pull requests: opening, reviews, merging under the branch rules, and reverting."""

from typing import Literal

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel

from lab.services.github import shapes
from lab.services.github.metering import MeteredRoute
from lab.services.github.state import BOT, ApiError, Json, Pull, Repository, Who

router = APIRouter(route_class=MeteredRoute)
PULLS = "/repos/{owner}/{name}/pulls"
PASSING = ("success", "neutral", "skipped")


class NewPull(BaseModel):
    head: str
    base: str
    title: str
    body: str = ""


class Edit(BaseModel):
    state: Literal["closed"] | None = None
    body: str | None = None
    base: str | None = None


class Merge(BaseModel):
    sha: str | None = None
    merge_method: str = "merge"


class Query(BaseModel):
    query: str
    variables: Json


def mergeable_state(of: Repository, pull: Pull) -> str:
    base, head = of.ends(pull)
    if of.bare.merged_tree(base, head) is None:
        return "dirty"
    checks = [check for _, check in of.checks_of(head)]
    unpassed = {check.name for check in checks if check.conclusion not in PASSING}
    passed = {check.name for check in checks} - unpassed
    verdicts = {r.author: r.state for _, _, r in pull.reviews if r.state != "COMMENTED"}
    approvals = list(verdicts.values()).count("APPROVED")
    unmet = not passed >= set(of.rules.required_checks) or approvals < of.rules.required_approvals
    if pull.base == "main" and unmet:
        return "blocked"
    return "unstable" if unpassed else "clean"


def changed_files(of: Repository, pull: Pull) -> list[Json]:
    base, head = of.ends(pull)
    return shapes.files(of, of.bare.git("merge-base", base, head), head)


def in_full(of: Repository, pull: Pull) -> Json:
    files = changed_files(of, pull)
    state = mergeable_state(of, pull) if pull.open else "unknown"
    return shapes.pull(of, pull) | {
        "merged": pull.merge_commit is not None,
        "merged_by": shapes.user(BOT) if pull.merge_commit else None,
        "mergeable": state != "dirty" if pull.open else None,
        "mergeable_state": state,
        "maintainer_can_modify": False,
        "comments": 0,
        "review_comments": sum(len(review.comments) for _, _, review in pull.reviews),
        "commits": len(of.bare.commits(*of.ends(pull))),
        "changed_files": len(files),
        "additions": sum(file["additions"] for file in files),
        "deletions": sum(file["deletions"] for file in files),
    }


def edit_pull(of: Repository, pull: Pull, edit: Edit) -> None:
    pull.body, pull.base = edit.body or pull.body, edit.base or pull.base
    if edit.state:
        pull.closed_at_commits, pull.open = of.ends(pull), False


def _open(of: Repository, new: NewPull) -> Pull:
    base, head = of.bare.tip(new.base), of.bare.tip(new.head)
    if not base or not head or not of.bare.attempt("merge-base", base, head):
        raise ApiError(422, "Validation Failed: no history in common")
    if not of.bare.commits(base, head):
        raise ApiError(422, f"No commits between {new.base} and {new.head}")
    if any(pull.open and (pull.head, pull.base) == (new.head, new.base) for pull in of.pulls):
        raise ApiError(422, f"A pull request already exists for {of.owner}:{new.head}.")
    of.pulls.append(Pull(len(of.pulls) + 1, new.head, new.base, new.title, new.body))
    return of.pulls[-1]


@router.post(PULLS, status_code=201)
def create(owner: str, name: str, new: NewPull, who: Who) -> Json:
    of = who.repository(owner, name, "pull_requests", "write")
    who.repository(owner, name, "contents")
    with who.github.lock:
        return in_full(of, _open(of, new))


@router.get(PULLS)
def search(owner: str, name: str, who: Who, head: str = "", state: str = "open") -> list[Json]:
    of = who.repository(owner, name, "pull_requests")
    account, _, branch = head.partition(":")
    return [
        shapes.pull(of, pull)
        for pull in reversed(of.pulls)
        # Without its owner, GitHub ignores the filter.
        if not branch or (account.lower(), branch) == (of.owner.lower(), pull.head)
        if state in ("all", "open" if pull.open else "closed")
    ]


@router.get(PULLS + "/{number}")
def show(owner: str, name: str, number: int, who: Who) -> Json:
    of = who.repository(owner, name, "pull_requests")
    return in_full(of, of.pull(number))


@router.patch(PULLS + "/{number}")
def update(owner: str, name: str, number: int, edit: Edit, who: Who) -> Json:
    of = who.repository(owner, name, "pull_requests", "write")
    edit_pull(of, of.pull(number), edit)
    return in_full(of, of.pull(number))


@router.get(PULLS + "/{number}/reviews")
def reviews(
    owner: str, name: str, number: int, who: Who, request: Request, response: Response
) -> list[Json]:
    of = who.repository(owner, name, "pull_requests")
    pull = of.pull(number)
    return [shapes.review(of, pull, *each) for each in shapes.page(request, response, pull.reviews)]


@router.get(PULLS + "/{number}/comments")
def comments(
    owner: str, name: str, number: int, who: Who, request: Request, response: Response
) -> list[Json]:
    of = who.repository(owner, name, "pull_requests")
    pull = of.pull(number)
    every = [c for each in pull.reviews for c in shapes.review_comments(of, pull, *each)]
    return shapes.page(request, response, every)


@router.put(PULLS + "/{number}/merge")
def merge(owner: str, name: str, number: int, how: Merge, who: Who) -> Json:
    of = who.repository(owner, name, "contents", "write")
    pull, faults = of.pull(number), who.github.faults
    with who.github.lock:
        base, head = of.ends(pull)
        if how.sha not in (None, head):
            raise ApiError(409, "Head branch was modified. Review and try the merge again.")
        if faults.base_modified_merges:
            faults.base_modified_merges -= 1
            raise ApiError(405, "Base branch was modified. Review and try the merge again.")
        tree = of.bare.merged_tree(base, head)
        if not pull.open or tree is None or mergeable_state(of, pull) == "blocked":
            raise ApiError(405, "Pull Request is not mergeable")
        if how.merge_method not in of.merge_methods:
            raise ApiError(405, "This way of merging is not allowed on this repository.")
        parents = [base, head] if how.merge_method == "merge" else [base]
        pull.merge_commit = of.bare.commit(tree, parents, f"Merge pull request #{number}")
        edit_pull(of, pull, Edit(state="closed"))
        of.bare.move(pull.base, pull.merge_commit)
    return {"sha": pull.merge_commit, "merged": True, "message": "Pull Request successfully merged"}


@router.post("/graphql")
def revert(query: Query, who: Who) -> Json:
    """`revertPullRequest`, with its input in the variable `input`, is all of GraphQL here."""
    try:
        if "revertPullRequest(input: $input)" not in query.query:
            raise ApiError(400, "the stand-in knows only revertPullRequest")
        with who.github.lock:
            of, opened = _revert(who, query.variables["input"])
    except ApiError as error:
        return {"data": {"revertPullRequest": None}, "errors": [{"message": error.message}]}
    shown = {"number": opened.number, "url": shapes.pull(of, opened)["html_url"]}
    return {"data": {"revertPullRequest": {"revertPullRequest": shown}}}


def _revert(who: Who, given: Json) -> tuple[Repository, Pull]:
    for of in who.github.repositories.values():
        for pull in of.pulls:
            if f"PR_{pull.id}" == given["pullRequestId"] and (merged := pull.merge_commit):
                who.repository(of.owner, of.name, "contents", "write")
                who.repository(of.owner, of.name, "pull_requests", "write")
                title = given.get("title", f'Revert "{pull.title}"')
                branch = f"revert-{pull.number}-{pull.head}"
                of.bare.move(branch, of.bare.commit(f"{merged}^1^{{tree}}", [merged], title))
                new = NewPull(head=branch, base=pull.base, title=title, body=given.get("body", ""))
                return of, _open(of, new)
    raise ApiError(404, "Could not resolve to a merged pull request")
