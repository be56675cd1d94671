"""An employee's trust and standing permissions, as the records have them now."""

from sqlalchemy import ColumnElement, func, select

from fleet.employees.tables import Employee
from fleet.filtering.tables import FilterRefusal
from fleet.requests import trust
from fleet.requests.rules import Decider, Kind
from fleet.requests.tables import Permission, Request, State, TrustHold, TrustSwitch
from fleet.store.database import Transaction
from fleet.work.activity import failed_sessions


def count(db: Transaction, *conditions: ColumnElement[bool]) -> int:
    return db.execute(select(func.count()).where(*conditions)).scalar_one()


def trust_of(db: Transaction, employee: Employee) -> tuple[trust.Level, list[str]]:
    if db.get(TrustSwitch, employee.customer_id) is None:
        return trust.Level.OFF, ["the customer has not turned trust on"]
    since = db.now - trust.WINDOW
    own = Request.employee_id == employee.id
    counted = own & Request.decider.in_((Decider.PERSON, Decider.TRUST))
    recent = Request.decided_at > since
    rejected = Request.state == State.REJECTED
    hold = db.get(TrustHold, employee.id)
    return trust.judge(
        trust.Record(
            tenure=db.now - employee.hired_at,
            decided_ever=count(db, counted),
            held_by_person=hold is not None and (hold.lifted_at or db.now) > since,
            decided=count(db, counted, recent),
            approved=count(db, counted, recent, ~rejected),
            rejected_code=count(
                db, own, recent, rejected, Request.kind.in_((Kind.PUSH, Kind.MERGE))
            ),
            undone=count(db, own, Request.undone_at > since),
            filter_refusals=count(
                db, FilterRefusal.employee_id == employee.id, FilterRefusal.at > since
            ),
            failed_sessions=failed_sessions(db, employee.id, since),
        )
    )


def is_trusted(db: Transaction, employee: Employee) -> bool:
    return trust_of(db, employee)[0] is trust.Level.TRUSTED


def permission_for(db: Transaction, request: Request) -> Permission | None:
    if request.repository is None:
        return None
    granted = select(Permission).filter_by(
        repository_id=request.repository.id, branch=request.repository.default_branch
    )
    granted = granted.where(Permission.pushes if request.kind is Kind.PUSH else Permission.merges)
    return next((p for p in db.scalars(granted) if request.employee_id in p.employee_ids), None)
