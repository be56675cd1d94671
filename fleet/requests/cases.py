"""Gathers what the table of rules asks about a request."""

from dataclasses import replace
from datetime import timedelta

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import aliased

from fleet.requests.rules import HOLD_LASTS, LEAD_INVOLVED_WITHIN, Case, Decider, Kind
from fleet.requests.site_lists import SiteLists
from fleet.requests.standing import count, is_trusted, permission_for
from fleet.requests.tables import Mark, PullRequest, Request
from fleet.store.database import Transaction
from fleet.store.facts import read_fact

PEOPLE_ONLY = "people-only"


def case_of(db: Transaction, request: Request) -> Case:
    lists = db.controller.settings.table(SiteLists)
    repository, is_site = request.repository, request.kind is Kind.SITE
    case = Case(
        kind=request.kind,
        people_only=read_fact(db, PEOPLE_ONLY) is not None,
        held=bool(count(db, *same_place(request), Request.undone_at > db.now - HOLD_LASTS)),
        refused_before=_refused_before(db, request),
        public=repository is not None and not repository.private,
        client=repository is not None and repository.client,
        person_always=repository is not None and repository.person_always,
        concerns=tuple(request.concerns),
        wildcard=is_site and request.place.startswith("*."),
        vetted=is_site and lists.is_vetted(request.place),
        denied=is_site and lists.is_denied(request.place),
        own_task=request.own_task,
        permitted=permission_for(db, request) is not None,
        trusted=is_trusted(db, request.employee),
    )
    return _with_lead(db, request, case) if request.lead_id else case


def same_place(request: Request) -> tuple[ColumnElement[bool], ...]:
    return Request.customer_id == request.customer_id, Request.place == request.place


def _refused_before(db: Transaction, request: Request) -> bool:
    own, earlier = aliased(Mark), aliased(Mark)
    return bool(
        count(
            db,
            own.request_id == request.id,
            earlier.mark == own.mark,
            Request.id == earlier.request_id,
            Request.customer_id == request.customer_id,
            Request.refused.is_(True),
        )
    )


def _with_lead(db: Transaction, request: Request, case: Case) -> Case:
    pull_begun_at = db.scalar(
        select(PullRequest.begun_at)
        .filter_by(repository_id=request.repository_id, branch=request.branch)
        .where(PullRequest.poll_at.is_not(None))
    )
    since = min(db.now - LEAD_INVOLVED_WITHIN, pull_begun_at or db.now)
    # A request last changes when it is used, so this finds a push as well as its asking.
    own_acts = (Request.employee_id == request.lead_id, Request.changed_at >= since)
    decisions = count(
        db,
        Request.lead_id == request.lead_id,
        Request.decider == Decider.LEAD,
        Request.decided_at > db.now - timedelta(days=1),
    )
    return replace(
        case,
        lead_is_asker=request.lead_id == request.employee_id,
        lead_involved=bool(count(db, *same_place(request), *own_acts)),
        lead_decisions_today=0 if request.decider else decisions,
    )
