"""Passes what an employee writes through the outbound filter."""

from core.policy.filter import describe, scan
from fleet.employees.tables import Employee
from fleet.filtering.guard import record_refusal
from fleet.store.database import Transaction
from fleet.work.texts import cut, tidy


def screened(db: Transaction, employee: Employee, act: str, text: str, max_chars: int) -> str:
    """The text, cut to size, or else why it was refused. It is read whole, before the cut."""
    if hits := scan(text, f"the {act}"):
        return cut(f"[Withheld: {record_refusal(db, employee, act, hits)}]", max_chars)
    return cut(tidy(text).strip(), max_chars)


def withheld(text: str) -> str | None:
    """Replaces diagnostic text with a hit. The employee sent nothing, so it bears no blame."""
    hits = scan(text, "the output")
    return f"[Withheld: {describe(hits)}]\n" if hits else None
