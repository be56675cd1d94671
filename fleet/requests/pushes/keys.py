"""The single-use key that an approval is exchanged for."""

import secrets
from datetime import timedelta

from sqlalchemy import delete, select

from core.errors import Refusal
from core.link.git import PUSH_SECONDS, Proposal, PushAnswer, StartPush
from core.policy.push import check_branch
from fleet.access.vault import digest
from fleet.controller import Controller
from fleet.employees.tables import Employee
from fleet.errors import Forbidden
from fleet.github import links
from fleet.github.tables import Repository
from fleet.github.tokens import THIS_PROCESS
from fleet.journal.chain import CONTROLLER
from fleet.machines.tables import Machine
from fleet.requests import lifecycle
from fleet.requests.rules import TOOL_GROUP, Kind
from fleet.requests.tables import OPEN_STATES, Push, Request, State
from fleet.store.base import new_id
from fleet.store.database import Transaction


def pusher(db: Transaction, machine: Machine, proposal: Proposal) -> tuple[Employee, Repository]:
    employee = links.employee_at(db, machine)
    if TOOL_GROUP not in employee.tool_groups:
        raise Forbidden(f"the tool group {TOOL_GROUP} is switched off for {employee.name}")
    repository = links.require_linked(db, employee, proposal.repository)
    check_branch(proposal.branch)
    if proposal.branch == repository.default_branch:
        raise Refusal("the default branch changes only by a merge")
    return employee, repository


def request_for(db: Transaction, employee: Employee, proposal: Proposal) -> Request | None:
    """The branch must be where the decider saw it, or have moved along the approved commits."""
    which = {"place": proposal.repository, "branch": proposal.branch, "exactly": proposal.commit}
    for request in lifecycle.open_requests(db, employee, Kind.PUSH, **which):
        if proposal.old in (request.details["old"], *request.details["commits"]):
            _take_back_unused_key(db, request)
            return request if request.state in OPEN_STATES else None
    return None


def _take_back_unused_key(db: Transaction, request: Request) -> None:
    """Or key after key would keep an approval from lapsing, and from being checked again."""
    push = db.scalar(select(Push).filter_by(request_id=request.id))
    if request.state is State.RUNNING and push is not None and push.key_digest is not None:
        db.delete(push)
        lifecycle.move(db, request, State.APPROVED, CONTROLLER, "its key was not used")
        lifecycle.review(db, request)


def start_push(controller: Controller, machine: Machine, call: StartPush) -> PushAnswer:
    with controller.read() as db:
        _, repository = pusher(db, machine, call.proposal)
    links.refresh(controller, repository)
    with controller.write() as db:
        employee, _ = pusher(db, machine, call.proposal)
        request = request_for(db, employee, call.proposal)
        return answer(db, request, call.proposal) if request else PushAnswer()


def running_on_branch(db: Transaction, request: Request) -> bool:
    """Pushes and merges of one branch take turns."""
    same = (Request.place == request.place, Request.branch == request.branch)
    return bool(lifecycle.requests_where(db, *same, Request.state == State.RUNNING))


def answer(db: Transaction, request: Request, proposal: Proposal) -> PushAnswer:
    if request.state is State.PENDING:
        return PushAnswer(
            message=f"needs approval: request {request.id}\n"
            "Nothing was pushed. Carry on with other work; the answer comes in a later session.\n"
            "Once it is approved, run the same git push again."
        )
    if running_on_branch(db, request):
        return PushAnswer(message=f"{request.branch} is being pushed or merged; try again shortly")
    # An earlier try that is still watched must not take this push for its own.
    alike = select(Request.id).filter_by(
        repository_id=request.repository_id, branch=request.branch, exactly=request.exactly
    )
    db.execute(delete(Push).where(Push.request_id.in_(alike)))
    key, deadline = secrets.token_urlsafe(32), db.now + timedelta(seconds=PUSH_SECONDS)
    db.add(
        Push(
            id=new_id("push"),
            request_id=request.id,
            old=proposal.old,
            key_digest=digest(key),
            deadline=deadline,
            settle_at=deadline,
        )
    )
    lifecycle.move(db, request, State.RUNNING, lifecycle.actor_of(request.employee))
    return PushAnswer(key=key)


def spend(db: Transaction, machine: Machine, key: str) -> Push:
    push = db.scalar(select(Push).filter_by(key_digest=digest(key)))
    if push is None or push.request.employee_id != machine.employee_id:
        raise Forbidden("this push key is unknown or has been used")
    require_valid(db, machine, push.id)
    push.key_digest, push.relayed_by = None, THIS_PROCESS
    return push


def require_valid(db: Transaction, machine: Machine, push_id: str) -> None:
    """Pausing, unlinking and undoing all end the request, and so the push."""
    links.employee_at(db, machine)
    push = db.get(Push, push_id)
    if push is None or db.now >= push.deadline:
        raise Forbidden("the push has had its 30 minutes")
    if push.request.state is not State.RUNNING:
        raise Forbidden(
            f"request {push.request_id} is {push.request.state}: {push.request.outcome}"
        )
