"""The pull request that follows a push."""

import re
import textwrap

from sqlalchemy import select

from core.link.git import Commit
from fleet.controller import Controller
from fleet.events.publish import tell_manager
from fleet.github import tokens
from fleet.github.api import Api, Json
from fleet.requests import lifecycle
from fleet.requests.rules import Decider, Kind
from fleet.requests.tables import PullRequest, Request, State
from fleet.store.database import Transaction

OPENED_BY = "Opened by an AI employee"
MAX_BODY_CHARS = 60_000  # GitHub takes 65,536


def pulls_from(reader: Api, branch: str) -> list[Json]:
    """Open and closed ones, newest first."""
    head = f"{reader.repository.partition('/')[0]}:{branch}"
    found: list[Json] = reader.get("pulls", head=head, state="all")
    return found


def pushed_requests(db: Transaction, repository_id: str | None) -> list[Request]:
    pushed = select(Request).filter_by(repository_id=repository_id, kind=Kind.PUSH)
    return list(db.scalars(pushed.where(Request.state.in_((State.DONE, State.UNDONE)))))


def approved_commits(db: Transaction, request: Request) -> set[str]:
    earlier = pushed_requests(db, request.repository_id)
    return {commit for each in earlier for commit in each.details["commits"]}


def _plain(text: str | None) -> str:
    """Names stay text: no mention, link or markup."""
    return re.sub(r"[\\`*_<>\[\]#|~&@]", lambda found: f"&#{ord(found[0])};", text or "")


def _approval(request: Request, unverified: str | None) -> str:
    answers = "" if request.decider is Decider.PERSON else f", for {_plain(request.answerable)}"
    warning = " **Unverified: a person must decide the merge.**" if unverified else ""
    by = _plain(request.decided_by)
    return f"- {request.exactly}: approved by {by}{answers} (`{request.id}`).{warning}"


def ensure_open(
    controller: Controller, request: Request, commits: list[Commit], unverified: str | None
) -> Json | None:
    """None if somebody else has a pull request open for the branch."""
    assert request.repository
    assert request.branch
    pulls = pulls_from(tokens.reader(controller, request.repository), request.branch)
    if done := next((pull for pull in pulls if request.id in (pull["body"] or "")), None):
        return done
    current = next((pull for pull in pulls if pull["state"] == "open"), None)
    if current and current["user"]["type"] != "Bot":
        return None
    approval = _approval(request, unverified)
    with tokens.writing(controller, request.repository, "pull_requests") as writer:
        if current:
            body = f"{(current['body'] or '')[:MAX_BODY_CHARS]}\n{approval}"
            pull: Json = writer.send("PATCH", f"pulls/{current['number']}", {"body": body})
            return pull
        # Indented, the employee's words are a code block: they mention nobody and close nothing.
        messages = "\n\n".join(commit.message.strip() for commit in commits)[:20_000]
        quoted = textwrap.indent(messages, "    ", lambda line: True)
        new = {
            "head": request.branch,
            "base": request.repository.default_branch,
            "title": commits[0].message.strip().partition("\n")[0][:200] or request.branch,
            "body": f"{OPENED_BY}, {request.employee.name}.\n\n{quoted}\n\n{approval}",
        }
        opened: Json = writer.send("POST", "pulls", new)
        return opened


def remember(db: Transaction, request: Request, pull: Json | None, unverified: str | None) -> str:
    """Record the pull request of a finished push, and return the push's outcome."""
    request.details = request.details | {"unverified": unverified}
    if pull is None:
        return "somebody else's pull request is open for this branch"
    which = {"repository_id": request.repository_id, "number": pull["number"]}
    row = db.scalar(select(PullRequest).filter_by(**which)) or PullRequest(
        **which, employee_id=request.employee_id, branch=request.branch, begun_at=request.filed_at
    )
    row.approved_commit, row.poll_at = request.exactly, db.now
    row.unverified = row.unverified or unverified
    db.add(row)
    db.announce(lifecycle.PULLS_TOPIC)
    request.details = request.details | {"pull_request": row.number, "url": pull["html_url"]}
    outcome = f"pull request #{row.number}: {pull['html_url']}"
    if unverified:
        outcome += f" (unverified: {unverified})"
        tell_manager(db, request.employee, "unverified", f"{request.employee.name}'s {outcome}")
    return outcome
