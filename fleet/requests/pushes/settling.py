"""Finds out from GitHub how a push ended, also after a crash. Every step may run twice."""

from datetime import timedelta

from sqlalchemy import select

from core.link.git import PushAnswer
from fleet.controller import Controller
from fleet.github import tokens
from fleet.github.api import GitHubError
from fleet.journal.chain import CONTROLLER
from fleet.requests import lifecycle
from fleet.requests.pushes import pull_requests
from fleet.requests.pushes.verifying import difference
from fleet.requests.tables import Push, State
from fleet.requests.views import commits_of
from fleet.store.database import Transaction

LOOK_AGAIN = timedelta(seconds=20)


def settle_due(controller: Controller) -> None:
    with controller.read() as db:
        due = (Push.settle_at <= db.now) | tokens.died(Push.relayed_by)
        push_ids = db.scalars(select(Push.id).where(due)).all()
    for push_id in push_ids:
        settle(controller, push_id, "the push was cut off")


def settle(controller: Controller, push_id: str, failure: str) -> PushAnswer:
    try:
        return _settle(controller, push_id, failure)
    except GitHubError as error:
        with controller.write() as db:
            if (push := db.get(Push, push_id)) is None:
                raise
            push.relayed_by, push.settle_at = None, db.now + LOOK_AGAIN
            if push.accepted and error.passing:
                message = f"Pushed. The pull request will open when GitHub answers: {error}"
                return PushAnswer(pushed=True, message=message)
            return _without_pull_request(db, push, failure or str(error))


def _settle(controller: Controller, push_id: str, failure: str) -> PushAnswer:
    with controller.read() as db:
        if (push := db.get(Push, push_id)) is None:
            return PushAnswer(message=failure)
        request, commits = push.request, commits_of(push.request)
        approved_before = pull_requests.approved_commits(db, request)
    assert request.repository
    assert request.branch
    reader = tokens.reader(controller, request.repository)
    tip = reader.tip(request.branch)
    if tip != request.exactly or request.state is State.UNDONE:
        if push.accepted and tip in (None, push.old) and controller.clock.now() < push.deadline:
            raise GitHubError("the branch does not show the push yet")
        with controller.write() as db:
            if (push := db.get(Push, push_id)) is None:
                return PushAnswer(message=failure)
            return _without_pull_request(db, push, failure or "the branch has moved since")
    unverified = difference(reader, request.repository.default_branch, commits, approved_before)
    pull = pull_requests.ensure_open(controller, request, commits, unverified)
    with controller.write() as db:
        if (push := db.get(Push, push_id)) is None:
            return PushAnswer(pushed=True, message="Pushed.")
        db.delete(push)
        outcome = pull_requests.remember(db, push.request, pull, unverified)
        lifecycle.move(db, push.request, State.DONE, CONTROLLER, outcome)
        if failure:  # so git has told the employee otherwise
            lifecycle.tell_asker(db, push.request, f"went through: {outcome}")
    return PushAnswer(pushed=True, message=f"Pushed; {outcome}")


def _without_pull_request(db: Transaction, push: Push, why: str) -> PushAnswer:
    request = push.request
    if push.accepted:
        db.delete(push)
        lifecycle.end(db, request, State.DONE, f"pushed, but no pull request was opened: {why}")
        return PushAnswer(pushed=True, message=request.outcome)
    # The key is spent, but the approval is not: nothing was done with it.
    if request.state is State.RUNNING:
        lifecycle.move(db, request, State.APPROVED, CONTROLLER, why)
    # GitHub may yet finish a push whose answer was lost.
    push.key_digest = push.relayed_by = None
    push.settle_at = db.now + LOOK_AGAIN
    if db.now >= push.deadline:
        db.delete(push)
    return PushAnswer(message=why)
