from typing import Annotated

from fastapi import Query
from pydantic import Field
from sqlalchemy import select

from fleet.access.caller import Caller
from fleet.controller import Controller
from fleet.customers.lookup import find_customer
from fleet.employees.lookup import find_employee
from fleet.errors import NotFound
from fleet.gateways.enforcement import require_enforcement
from fleet.names import Line, folded
from fleet.requests import leads, lifecycle, undoing
from fleet.requests.rules import Decider, Kind
from fleet.requests.tables import Request, State
from fleet.requests.views import RequestDetail, RequestView, request_detail, request_view
from fleet.routing import Anyone, TheController, api_router
from fleet.settings import Strict
from fleet.store.database import Transaction
from fleet.work.texts import Tidied

UNDO_WAIT_S = 20

router = api_router("requests")


class Answer(Strict):
    reason: Annotated[
        str, Field(max_length=2000, description="The employee reads this."), Tidied
    ] = ""


class Referral(Strict):
    lead: Line
    own_task: bool = Field(False, description="The task that a site request names is the asker's.")


def _find(db: Transaction, caller: Caller, request_id: str) -> Request:
    request = db.get(Request, folded(request_id))
    if request is None or not caller.sees(request.customer_id):
        raise NotFound(f"there is no request {request_id[:40]!r}; see `fleet request list`")
    return request


@router.get("/requests")
def list_requests(
    controller: TheController,
    caller: Anyone,
    state: State | None = None,
    employee: str | None = None,
    customer: str | None = None,
    limit: Annotated[int, Query(ge=1, le=10_000)] = 1000,
) -> list[RequestView]:
    """Newest first."""
    query = select(Request).where(caller.own(Request.customer_id))
    with controller.read() as db:
        if state:
            query = query.filter_by(state=state)
        if employee:
            query = query.filter_by(employee_id=find_employee(db, caller, employee).id)
        if customer:
            query = query.filter_by(customer_id=find_customer(db, caller, customer).id)
        latest = db.scalars(query.order_by(Request.filed_at.desc()).limit(limit))
        return [request_view(db, request) for request in latest]


@router.get("/requests/{request_id}")
def show_request(controller: TheController, caller: Anyone, request_id: str) -> RequestDetail:
    with controller.read() as db:
        return request_detail(db, _find(db, caller, request_id))


@router.post("/requests/{request_id}/approve")
def approve_request(
    controller: TheController, caller: Anyone, request_id: str, answer: Answer | None = None
) -> RequestView:
    return _decide(controller, caller, request_id, True, answer)


@router.post("/requests/{request_id}/reject")
def reject_request(
    controller: TheController, caller: Anyone, request_id: str, answer: Answer | None = None
) -> RequestView:
    return _decide(controller, caller, request_id, False, answer)


def _decide(
    controller: Controller, caller: Caller, request_id: str, approve: bool, answer: Answer | None
) -> RequestView:
    person, reason = caller.person, answer.reason if answer else ""
    with controller.write() as db:
        request = _find(db, caller, request_id)
        lifecycle.decide(db, request, approve, Decider.PERSON, person, person, reason, caller.actor)
        view = request_view(db, request)
    if approve and request.kind is Kind.SITE:
        require_enforcement(controller, request.customer_id)
    return view


@router.post("/requests/{request_id}/refer")
def refer_request(
    controller: TheController, caller: Anyone, request_id: str, referral: Referral
) -> RequestView:
    """Name an AI lead to decide it. A person still can, at any time."""
    with controller.write() as db:
        request = _find(db, caller, request_id)
        name = referral.lead.rpartition("/")[2]
        lead = find_employee(db, caller, f"{request.customer_id}/{name}")
        leads.refer(db, caller.actor, request, lead, referral.own_task)
        return request_view(db, request)


@router.post("/requests/{request_id}/undo")
def undo_request(controller: TheController, caller: Anyone, request_id: str) -> RequestView:
    """If GitHub does not answer, its part is tried again until it does."""
    with controller.write() as db:
        request = _find(db, caller, request_id)
        undoing.undo(db, caller, request)
    if request.kind is Kind.SITE:
        require_enforcement(controller, request.customer_id)

    def tried() -> bool:
        with controller.read() as db:
            return db.get_one(Request, request.id).undo_at != request.undo_at

    if request.undo_at is not None:
        controller.topics.wait(undoing.UNDONE_TOPIC, tried, UNDO_WAIT_S)
    with controller.read() as db:
        return request_view(db, db.get_one(Request, request.id))
