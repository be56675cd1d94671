"""Joins an employee's edit of a text with a person's edit of the same text."""

from merge3 import Merge3


def merge(base: str, employees: str, persons: str, max_chars: int) -> str | None:
    """Both edits in one text, or None if they clash or do not fit together."""
    if persons in (base, employees):
        return employees
    if employees == base:
        return persons
    edits = Merge3(base.splitlines(), employees.splitlines(), persons.splitlines())
    lines: list[str] = []
    for kind, *versions in edits.merge_groups():
        if kind != "conflict":
            lines += versions[0]
        elif not versions[0]:
            # Both only added lines at one place, usually the end: neither undoes the other.
            said = {line for line in versions[1] if any(map(str.isalnum, line))}
            lines += [*versions[1], *(line for line in versions[2] if line not in said)]
        else:
            return None
    merged = "\n".join(lines)
    return merged if len(merged) <= max_chars else None
