"""The handover: written from the controller's record, and inherited by one successor."""

from sqlalchemy import or_, select, update

from fleet.employees.tables import Employee, EmployeeState
from fleet.employees.terms import Hire
from fleet.errors import Conflict, NotFound
from fleet.journal.chain import record
from fleet.names import folded
from fleet.offboarding.tables import Handover
from fleet.signals import EmployeeKeysRevoked, TermsSet
from fleet.store.database import Transaction
from fleet.work.legacy import Legacy, gather, inherit


def write_handover(db: Transaction, employee: Employee) -> None:
    """A successor that an earlier offboarding had stays on the record."""
    db.merge(
        Handover(
            employee_id=employee.id,
            customer_id=employee.customer_id,
            name=employee.name,
            role=employee.role,
            written_at=db.now,
            legacy=gather(db, employee).model_dump(mode="json"),
        )
    )


def as_text(handover: Handover) -> str:
    legacy = Legacy.model_validate(handover.legacy)
    lists = {
        "Own skills": [skill.name for skill in legacy.skills],
        "Routines (not carried over)": legacy.routine_titles,
        "Tool servers (not carried over)": legacy.tool_servers,
    }
    sections = {
        "Memory": legacy.memory,
        **{title: "\n".join(f"- {item}" for item in items) for title, items in lists.items()},
        "Last notes": "\n\n".join(legacy.notes),
    }
    opening = (
        f"# Handover from {handover.name}\n\n"
        f"{handover.name} worked as {handover.role} until {handover.written_at:%F}.\n"
    )
    return opening + "".join(
        f"\n## {title}\n\n{text}\n" for title, text in sections.items() if text
    )


def continue_from(db: Transaction, signal: TermsSet) -> None:
    terms, successor = signal.terms, signal.employee
    if not isinstance(terms, Hire) or terms.continue_from is None:
        return
    customer, _, name = folded(terms.continue_from).rpartition("/")
    handover = db.scalars(
        select(Handover)
        .where(Handover.customer_id == successor.customer_id)
        .where(or_(Handover.name == name, Handover.employee_id == name))
        .order_by(Handover.written_at.desc())
    ).first()
    if handover is None or customer not in ("", successor.customer.name):
        raise NotFound(
            f"{successor.customer.name} has no handover from {terms.continue_from!r}; "
            "see `fleet employee handovers`"
        )
    former = db.get(Employee, handover.employee_id)
    if former and former.state is not EmployeeState.OFFBOARDED:
        raise Conflict(f"{former.full_name} was restored, and is at work")
    if handover.successor_id:
        raise Conflict(f"another hire has already continued from {handover.name}")
    if handover.role != successor.role:
        raise Conflict(f"{handover.name}'s successor needs the same role: --role {handover.role}")
    handover.successor_id = successor.id
    inherit(db, successor, Legacy.model_validate(handover.legacy), as_text(handover))
    target = (successor.customer_id, successor.full_name)
    record(db, signal.actor, "handover.continue", *target, former=handover.name)


def release_after_failed_hire(db: Transaction, signal: EmployeeKeysRevoked) -> None:
    if signal.employee.state is EmployeeState.HIRING:
        db.execute(
            update(Handover).filter_by(successor_id=signal.employee.id).values(successor_id=None)
        )
