"""What follows a hit."""

from collections.abc import Sequence
from datetime import timedelta

from sqlalchemy import exists, select

from core.policy.filter import Hit, describe
from fleet.employees.tables import Employee
from fleet.events.publish import tell_manager
from fleet.filtering.tables import FilterRefusal
from fleet.journal.chain import record
from fleet.store.database import Transaction

KEPT_FINDINGS = 20
QUIET_FOR = timedelta(days=1)


def record_refusal(db: Transaction, employee: Employee, act: str, hits: Sequence[Hit]) -> str:
    """Return the words of the refusal. Raise them only once this transaction has committed."""
    findings = [str(hit)[:500] for hit in hits[:KEPT_FINDINGS]]
    told_lately = exists().where(
        FilterRefusal.employee_id == employee.id,
        FilterRefusal.manager_told,
        FilterRefusal.at > db.now - QUIET_FOR,
    )
    tell = not db.scalar(select(told_lately))
    db.add(
        FilterRefusal(
            employee_id=employee.id, at=db.now, act=act, findings=findings, manager_told=tell
        )
    )
    name = employee.full_name
    record(
        db, f"employee:{name}", "filter.refuse", employee.customer_id, name, act=act, found=findings
    )
    if tell:
        text = f"The outbound filter refused {act} from {employee.name}: {findings[0]}."
        tell_manager(db, employee, "filter", text)
    return describe(hits)
