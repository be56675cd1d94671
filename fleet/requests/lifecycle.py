"""A request from filing to its end.

Writers take turns and every step checks the state that it leaves, so a race has one outcome.
"""

from collections.abc import Iterable, Sequence
from datetime import timedelta

from sqlalchemy import ColumnElement, select

from fleet.controller import Controller
from fleet.employees.tables import Employee
from fleet.employees.terms import Terms
from fleet.errors import Conflict, Forbidden, TooFast
from fleet.events.publish import publish, tell_manager
from fleet.journal.chain import CONTROLLER, record
from fleet.requests.cases import case_of
from fleet.requests.rules import (
    APPROVAL_LASTS,
    LEAD_SILENCE,
    Decider,
    Kind,
    kept_for_person,
    objections,
)
from fleet.requests.standing import count, permission_for
from fleet.requests.tables import OPEN_STATES, Mark, PullRequest, Request, State, TrustSwitch
from fleet.requests.views import RequestChanged, RequestFiled, request_view
from fleet.signals import TermsSet
from fleet.sites.changes import allow_sites
from fleet.store.base import new_id
from fleet.store.database import Transaction
from fleet.work.news import leave_news

MAX_PENDING = 50
REQUESTS_A_DAY = 500
PULLS_TOPIC = "pull-requests"

_NEXT_STEP = {
    Kind.PUSH: "Run the same git push again within 7 days.",
    Kind.MERGE: "It will be merged when the checks and branch rules allow.",
    Kind.ACT: "Call the tool again with the same arguments within 7 days.",
}


def actor_of(employee: Employee) -> str:
    return f"employee:{employee.full_name}"


def requests_where(db: Transaction, *conditions: ColumnElement[bool]) -> Sequence[Request]:
    # Asked for this order, SQLite would walk every request ever filed.
    return sorted(db.scalars(select(Request).where(*conditions)), key=lambda each: each.filed_at)


def open_requests(
    db: Transaction, employee: Employee, kind: Kind, **which: object
) -> list[Request]:
    """The employee's own that could still be used, after taking back what may no longer be."""
    query = select(Request).filter_by(employee_id=employee.id, kind=kind, **which)
    found = db.scalars(query.where(Request.state.in_(OPEN_STATES))).all()
    for request in found:
        review(db, request)
    return [request for request in found if request.state in OPEN_STATES]


def file(
    db: Transaction, employee: Employee, request: Request, marks: Iterable[str] = ()
) -> Request:
    own = Request.employee_id == employee.id
    if count(db, own, Request.state == State.PENDING) >= MAX_PENDING:
        raise TooFast(f"{MAX_PENDING} of your requests already wait; withdraw some, or wait")
    if count(db, own, Request.filed_at > db.now - timedelta(days=1)) >= REQUESTS_A_DAY:
        raise TooFast(f"you have filed {REQUESTS_A_DAY} requests in a day; wait a while")
    request.id, request.state = new_id("req"), State.PENDING
    request.employee_id, request.customer_id = employee.id, employee.customer_id
    request.filed_at = request.changed_at = db.now
    db.add(request)
    db.flush()
    db.add_all(Mark(mark=mark, request_id=request.id) for mark in set(marks))
    _journal(db, actor_of(employee), "request.file", request)
    case = case_of(db, request)
    filed = RequestFiled(
        request=request_view(db, request),
        manager=employee.manager,
        kept_for_person=kept_for_person(case),
    )
    publish(db, employee.customer_id, filed, employee.id)
    if not objections(Decider.PERMISSION, case) and (permission := permission_for(db, request)):
        by = f"standing permission {permission.id}"
        decide(db, request, True, Decider.PERMISSION, by, permission.granted_by)
    elif not objections(Decider.TRUST, case):
        person = db.get_one(TrustSwitch, employee.customer_id).turned_on_by
        decide(db, request, True, Decider.TRUST, "standing trust", person)
    return request


def decide(
    db: Transaction,
    request: Request,
    approve: bool,
    decider: Decider,
    by: str,
    answerable: str,
    answer: str = "",
    actor: str | None = None,
) -> None:
    if request.state is not State.PENDING:
        decided = f" (decided by {request.decided_by})" if request.decided_by else ""
        raise Conflict(f"request {request.id} is no longer pending: it is {request.state}{decided}")
    if against := objections(decider, case_of(db, request)):
        raise Forbidden(f"a person must decide request {request.id}: {'; '.join(against)}")
    request.decider, request.decided_by, request.answerable = decider, by, answerable
    request.decided_at, request.answer = db.now, answer
    request.refused = not approve and decider is Decider.PERSON
    if decider is not Decider.LEAD:
        request.lead_id = None
    actor = actor or f"{decider}:{answerable}"
    move(db, request, State.APPROVED if approve else State.REJECTED, actor)
    if approve:
        _carry_out(db, request, actor)
    words = [
        f"was {'approved' if approve else 'rejected'} by {by}.",
        answer and f"Reason: {answer}",
    ]
    # A push that is approved as it is filed goes through there and then.
    at_once = request.kind is Kind.PUSH and decider in (Decider.PERMISSION, Decider.TRUST)
    if approve and not at_once:
        words.append(_NEXT_STEP.get(request.kind, ""))
    tell_asker(db, request, *words)


def _carry_out(db: Transaction, request: Request, actor: str) -> None:
    employee = request.employee
    if request.kind is Kind.SITE:
        allow_sites(db, actor, employee, [request.place])
        move(db, request, State.DONE, actor, f"{request.place} is open")
    elif request.kind is Kind.CAP:
        employee.cap_usd = max(employee.cap_usd, request.details["usd"])
        db.signal(TermsSet(employee, Terms(cap_usd=employee.cap_usd), hiring=False, actor=actor))
        move(db, request, State.DONE, actor, f"the cap is ${employee.cap_usd:,.2f} a month")
    elif request.kind is Kind.MERGE:
        pull_request_of(db, request).poll_at = db.now
        db.announce(PULLS_TOPIC)


def pull_request_of(db: Transaction, request: Request) -> PullRequest:
    which = {"repository_id": request.repository_id, "number": request.details["pull_request"]}
    return db.scalars(select(PullRequest).filter_by(**which)).one()


def move(db: Transaction, request: Request, state: State, actor: str, outcome: str = "") -> None:
    request.state, request.outcome, request.changed_at = state, outcome, db.now
    _journal(db, actor, f"request.{state}", request)
    changed = RequestChanged(request=request_view(db, request))
    publish(db, request.customer_id, changed, request.employee_id)


def end(db: Transaction, request: Request, state: State, why: str, actor: str = CONTROLLER) -> None:
    move(db, request, state, actor, why)
    tell_asker(db, request, f"is {state}: {why}.")


def tell_asker(db: Transaction, request: Request, *words: str) -> None:
    about = f"Your request {request.id} ({request.summary})"
    leave_news(db, request.employee, " ".join(filter(None, (about, *words))))


def pass_to_person(db: Transaction, request: Request, why: str) -> None:
    request.lead_id = request.decider = request.decided_by = request.answerable = None
    request.decided_at, request.answer = None, ""
    move(db, request, State.PENDING, CONTROLLER, f"passed to a person: {why}")
    text = f"Request {request.id} of {request.employee.name} now needs a person: {why}."
    tell_manager(db, request.employee, "request", text)


def withdraw(db: Transaction, request: Request) -> None:
    review(db, request)
    if request.state not in (State.PENDING, State.APPROVED):
        raise Conflict(f"request {request.id} cannot be withdrawn: it is {request.state}")
    request.refused = request.state is State.PENDING and request.lead_id is None
    move(db, request, State.WITHDRAWN, actor_of(request.employee), "withdrawn by the employee")


def review(db: Transaction, request: Request) -> None:
    """Apply what time and changed facts do to a request. Called before each use."""
    if request.state is State.PENDING and request.lead_id and request.referred_at:
        if db.now >= request.referred_at + LEAD_SILENCE:
            pass_to_person(db, request, "the lead was silent for a day")
    elif request.state is State.APPROVED and request.decider and request.decided_at:
        if db.now >= request.decided_at + APPROVAL_LASTS:
            end(db, request, State.LAPSED, "the approval was not used within 7 days")
        elif against := objections(request.decider, case_of(db, request)):
            pass_to_person(db, request, "; ".join(against))


def review_overdue(controller: Controller) -> None:
    with controller.write() as db:
        lapsed = (Request.state == State.APPROVED) & (Request.decided_at <= db.now - APPROVAL_LASTS)
        silent = (Request.state == State.PENDING) & (Request.referred_at <= db.now - LEAD_SILENCE)
        for request in requests_where(db, lapsed | (silent & Request.lead_id.is_not(None))):
            review(db, request)


def void(db: Transaction, why: str, *which: ColumnElement[bool], pending_too: bool = False) -> None:
    """A push that is under way stops. A merge's one call cannot be recalled."""
    states = [State.APPROVED, *[State.PENDING] * pending_too]
    pushing = (Request.state == State.RUNNING) & (Request.kind == Kind.PUSH)
    for request in requests_where(db, *which, Request.state.in_(states) | pushing):
        end(db, request, State.VOID, why)


def _journal(db: Transaction, actor: str, action: str, request: Request) -> None:
    details = {
        "kind": request.kind,
        "employee": request.employee.full_name,
        "place": request.place,
        "exactly": request.exactly,
        "decided_by": request.decided_by,
        "answerable": request.answerable,
    }
    given = {name: value for name, value in details.items() if value}
    record(db, actor, action, request.customer_id, request.id, **given)
