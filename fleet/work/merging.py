"""Joins an employee's edit of a text with a person's edit of the same text."""

from merge3 import Merge3


def merge(base: str, employees: str, persons: str, max_chars: int) -> str | None:
    """Both edits in one text, or None if they clash or do not fit together."""
    if persons in (base, employees):
        return employees
    if employees == base:
        return persons
    lines: list[str] = []
    for kind, *versions in Merge3(_lines(base), _lines(employees), _lines(persons)).merge_groups():
        if kind != "conflict":
            lines += versions[0]
        elif not versions[0]:
            # Both only added lines at one place, usually the end: neither undoes the other.
            lines += [*versions[1], *(line for line in versions[2] if line not in versions[1])]
        else:
            return None
    merged = "\n".join(lines)
    return merged if len(merged) <= max_chars else None


def _lines(text: str) -> list[str]:
    return text.splitlines()
