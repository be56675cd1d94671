"""Taking back a decision that was not a person's."""

from datetime import timedelta

from fleet.access.caller import Caller
from fleet.controller import Controller
from fleet.errors import Conflict
from fleet.events.publish import tell_manager
from fleet.github import tokens
from fleet.github.api import GitHubError
from fleet.journal.chain import CONTROLLER
from fleet.requests import lifecycle
from fleet.requests.cases import same_place
from fleet.requests.pushes.pull_requests import pulls_from
from fleet.requests.rules import UNDO_WITHIN, Decider, Kind
from fleet.requests.tables import Request, State
from fleet.sites.changes import remove_sites
from fleet.store.database import Transaction

UNDO_TOPIC = "undo"
UNDONE_TOPIC = "undone"
RETRY = timedelta(minutes=1)
REVERT = """mutation($input: RevertPullRequestInput!) {
  revertPullRequest(input: $input) { revertPullRequest { number url } }
}"""


def undo(db: Transaction, caller: Caller, request: Request) -> None:
    if request.undone_at is not None:
        raise Conflict(f"{request.undone_by} has already undone request {request.id}")
    if request.decided_at is None:
        raise Conflict(f"request {request.id} is {request.state}; there is no decision to undo")
    if request.decider is Decider.PERSON:
        raise Conflict(f"{request.decided_by} decided {request.id}; a person's decision stands")
    if db.now >= request.decided_at + UNDO_WITHIN:
        raise Conflict(f"request {request.id} was decided more than 7 days ago")
    if request.state is State.RUNNING:
        raise Conflict(f"request {request.id} is being carried out; undo it in a moment")
    if request.state is State.REJECTED:
        lifecycle.pass_to_person(db, request, f"{caller.person} undid its rejection")
        return
    if request.state is State.DONE and request.kind is Kind.SITE:
        remove_sites(db, caller.actor, request.employee, [request.place])
    elif request.state is State.DONE and "pull_request" in request.details:
        request.undo_at = db.now
        db.announce(UNDO_TOPIC)
    request.undone_at, request.undone_by = db.now, caller.person
    lifecycle.end(db, request, State.UNDONE, f"{caller.person} undid it", caller.actor)
    why = f"a decision about {request.place} was undone, so a person must approve it"
    lifecycle.void(db, why, *same_place(request), Request.decider != Decider.PERSON)


def finish_undoing(controller: Controller) -> None:
    with controller.read() as db:
        due = lifecycle.requests_where(db, Request.undo_at <= db.now)
    for request in due:
        failure = None
        try:
            outcome = _undo_on_github(controller, request)
        except GitHubError as error:
            failure, outcome = error, f"not yet undone on GitHub: {error}"
        with controller.write() as db:
            request = db.get_one(Request, request.id)
            request.outcome = outcome
            request.undo_at = db.now + RETRY if failure and failure.passing else None
            if request.undo_at is None:
                lifecycle.move(db, request, State.UNDONE, CONTROLLER, outcome)
                tell_manager(db, request.employee, "undo", f"Request {request.id}: {outcome}.")
            db.announce(UNDONE_TOPIC)


def _undo_on_github(controller: Controller, request: Request) -> str:
    assert request.repository
    number = request.details["pull_request"]
    reader = tokens.reader(controller, request.repository)
    pull = reader.get(f"pulls/{number}")
    if not pull["merged"]:
        with tokens.writing(controller, request.repository, "pull_requests") as writer:
            writer.send("PATCH", f"pulls/{number}", {"state": "closed"})
        return f"pull request #{number} is closed"
    # GitHub names the branch, so an earlier try that was cut off can be found.
    if earlier := pulls_from(reader, f"revert-{number}-{request.branch}"):
        return f"pull request #{earlier[0]['number']} reverts it: {earlier[0]['html_url']}"
    body = f"{request.undone_by} undid the decision of {request.decided_by} ({request.id})."
    given = {"pullRequestId": pull["node_id"], "body": body}
    with tokens.writing(controller, request.repository, "contents", "pull_requests") as writer:
        reply = writer.send("POST", "/graphql", {"query": REVERT, "variables": {"input": given}})
    if errors := reply.get("errors"):
        raise GitHubError(f"revert #{number} by hand; GitHub said: {errors[0]['message']}", 422)
    opened = reply["data"]["revertPullRequest"]["revertPullRequest"]
    return f"pull request #{opened['number']} reverts it: {opened['url']}"
