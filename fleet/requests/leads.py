"""AI leads: employees to which the workspace refers other employees' requests."""

from fleet.employees.tables import Employee
from fleet.errors import Conflict, Forbidden
from fleet.requests import lifecycle
from fleet.requests.cases import case_of
from fleet.requests.rules import Decider, objections
from fleet.requests.tables import Request, State
from fleet.store.database import Transaction
from fleet.work.waking import wake


def refer(db: Transaction, actor: str, request: Request, lead: Employee, own_task: bool) -> None:
    """`own_task` is the workspace's word that a site request names the asker's own task."""
    if request.state is not State.PENDING:
        raise Conflict(f"request {request.id} is no longer pending: it is {request.state}")
    if request.referred_at is not None:
        raise Conflict(f"request {request.id} has been with a lead already")
    if lead.customer_id != request.customer_id or not lead.active:
        raise Conflict(f"{lead.full_name} is not an active employee of the same customer")
    request.lead_id, request.referred_at = lead.id, db.now
    request.own_task = own_task and bool(request.details.get("task"))
    if against := objections(Decider.LEAD, case_of(db, request)):
        raise Forbidden(f"{lead.name} may not decide request {request.id}: {'; '.join(against)}")
    lifecycle.move(db, request, State.PENDING, actor, f"referred to {lead.name}")
    wake(
        db,
        lead,
        f"As its lead, you are asked to decide request {request.id} of {request.employee.name}. "
        "Read it with request_show, then answer with request_approve or request_reject. "
        "After a day it passes to a person.",
    )


def decide(db: Transaction, request: Request, lead: Employee, approve: bool, reason: str) -> None:
    lifecycle.review(db, request)
    if request.lead_id != lead.id:
        raise Forbidden(f"request {request.id} is not yours to decide")
    by, actor = f"{lead.name} (AI lead)", lifecycle.actor_of(lead)
    lifecycle.decide(db, request, approve, Decider.LEAD, by, lead.manager, reason, actor)
