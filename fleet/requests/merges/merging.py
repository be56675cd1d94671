"""Asking for a merge, and carrying it out at exactly the approved commit."""

from datetime import timedelta

from sqlalchemy import select

from core.errors import Refusal
from fleet.controller import Controller
from fleet.employees.tables import Employee
from fleet.errors import NotFound
from fleet.events.publish import tell_manager
from fleet.github import links, tokens
from fleet.github.api import GitHubError
from fleet.journal.chain import CONTROLLER
from fleet.requests import lifecycle
from fleet.requests.merges.conditions import Asked, Record, Step, check_concerns, next_step
from fleet.requests.merges.judging import judge
from fleet.requests.merges.record import read_record
from fleet.requests.pushes.keys import running_on_branch
from fleet.requests.rules import Decider, Kind
from fleet.requests.tables import OPEN_STATES, PullRequest, Request, State
from fleet.store.database import Transaction

CALL_LASTS = timedelta(minutes=2)
MAX_REFUSED_CALLS = 5
_ALLOWED_BY = {
    "merge": "allow_merge_commit",
    "squash": "allow_squash_merge",
    "rebase": "allow_rebase_merge",
}


def own_pull_request(db: Transaction, employee: Employee, name: str, number: int) -> PullRequest:
    repository = links.require_linked(db, employee, name)
    which = {"repository_id": repository.id, "number": number, "employee_id": employee.id}
    if (pull := db.scalar(select(PullRequest).filter_by(**which))) is None:
        raise NotFound(f"#{number} of {name} is not a pull request of yours")
    return pull


def ask(controller: Controller, employee: Employee, name: str, number: int, reason: str) -> Request:
    with controller.read() as db:
        pull = own_pull_request(db, employee, name, number)
    base = links.refresh(controller, pull.repository).default_branch
    reader = tokens.reader(controller, pull.repository)
    record = read_record(reader, number)
    asked = Asked(pull.approved_commit, base, frozenset(record.changes_requested))
    step, why = next_step(asked, record, by_person=True)
    if step in (Step.END, Step.MERGED):
        raise Refusal(f"#{number} cannot be merged into {base} at its last approved commit: {why}")
    judgement = judge(controller, reader, pull, base)
    with controller.write() as db:
        links.require_linked(db, employee, name)
        which = {"place": name, "branch": pull.branch, "exactly": asked.commit}
        if same := lifecycle.open_requests(db, employee, Kind.MERGE, **which):
            return same[0]
        request = Request(
            **which,
            kind=Kind.MERGE,
            repository_id=pull.repository_id,
            summary=f"merge #{number} of {name} into {base} at {asked.commit[:10]}",
            reason=reason,
            details={
                "pull_request": number,
                "url": record.url,
                "commit": asked.commit,
                "base": base,
                "known_objections": sorted(asked.known_objections),
                "checks": {check.name: check.conclusion or "running" for check in record.checks},
            },
            change={"files": [file.model_dump() for file in judgement.files]},
            concerns=list(dict.fromkeys(judgement.concerns + check_concerns(record))),
        )
        marks = [f"merge {asked.commit}", f"merge {name}#{number}"]
        return lifecycle.file(db, employee, request, marks)


def merge_requests(db: Transaction, pull: PullRequest) -> list[Request]:
    found = lifecycle.requests_where(
        db,
        Request.repository_id == pull.repository_id,
        Request.kind == Kind.MERGE,
        Request.state.in_(OPEN_STATES),
    )
    return [request for request in found if request.details["pull_request"] == pull.number]


def advance(controller: Controller, pull: PullRequest, request: Request, record: Record) -> None:
    """`request` was read before `record`, so that a later one is never judged on older facts."""
    if not _heed(controller, request.id, record):
        return
    base = links.refresh(controller, pull.repository).default_branch
    reader = tokens.reader(controller, pull.repository)
    concerns = []
    if request.decider is not Decider.PERSON:
        concerns = judge(controller, reader, pull, base).concerns
    record = read_record(reader, pull.number)
    if not _heed(controller, request.id, record):
        return
    with controller.write() as db:
        request = db.get_one(Request, request.id)
        request.concerns = list(dict.fromkeys(request.concerns + concerns))
        lifecycle.review(db, request)
        if request.state is State.APPROVED and base != record.base:
            lifecycle.end(db, request, State.VOID, "its base is no longer the default branch")
        links.require_linked(db, request.employee, request.place)
        if request.state is not State.APPROVED or running_on_branch(db, request):
            return
        lifecycle.move(db, request, State.RUNNING, CONTROLLER)
    _merge(controller, pull, request, record)


def _heed(controller: Controller, request_id: str, record: Record) -> bool:
    """Apply the record to the request. True if it is approved and nothing is in its way."""
    with controller.write() as db:
        request = db.get_one(Request, request_id)
        lifecycle.review(db, request)
        under_way = request.state is State.RUNNING and db.now < request.changed_at + CALL_LASTS
        if under_way or request.state not in OPEN_STATES:
            return False
        known = frozenset(request.details["known_objections"])
        asked = Asked(request.exactly, request.details["base"], known)
        step, why = next_step(asked, record, by_person=request.decider in (Decider.PERSON, None))
        if step is Step.MERGED and request.state is State.RUNNING:
            lifecycle.end(db, request, State.DONE, "merged")  # by a call whose answer was lost
        elif step in (Step.MERGED, Step.END):
            lifecycle.end(db, request, State.VOID, why if step is Step.END else "merged by another")
        elif step is Step.ASK_PERSON:
            request.concerns = [*request.concerns, why]
            lifecycle.pass_to_person(db, request, why)
        elif request.state is State.RUNNING:
            lifecycle.move(db, request, State.APPROVED, CONTROLLER, why)
        elif request.state is State.APPROVED:
            request.outcome = why
        return step is Step.MERGE and request.state is State.APPROVED and request.employee.active


def _merge(controller: Controller, pull: PullRequest, request: Request, record: Record) -> None:
    """If no answer comes, the request stays running until a later look finds out."""
    try:
        with tokens.writing(controller, pull.repository, "contents", "workflows") as writer:
            about = writer.get()
            allowed = [each for each in record.methods if about.get(_ALLOWED_BY[each], True)]
            how = {"sha": request.exactly, "merge_method": next(iter(allowed), "merge")}
            merged = writer.send("PUT", f"pulls/{pull.number}/merge", how)
    except GitHubError as error:
        if error.passing:
            raise
        with controller.write() as db:
            _take_refusal(db, db.get_one(Request, request.id), error)
        return
    with controller.write() as db:
        lifecycle.end(db, db.get_one(Request, request.id), State.DONE, f"merged as {merged['sha']}")


def _take_refusal(db: Transaction, request: Request, error: GitHubError) -> None:
    """405 and 409 may pass, as when the base has just moved. A merge queue's 405 never does."""
    refusals = request.details.get("refused_calls", 0) + 1
    request.details = request.details | {"refused_calls": refusals}
    if error.answer in (405, 409) and refusals < MAX_REFUSED_CALLS:
        lifecycle.move(db, request, State.APPROVED, CONTROLLER, str(error))
        return
    lifecycle.end(db, request, State.VOID, str(error))
    text = f"Request {request.id} ({request.summary}) was approved, but {error}"
    tell_manager(db, request.employee, "request", text)
