"""What work sessions tell other subjects, and what they ask of them."""

from dataclasses import dataclass, field

from fleet.employees.tables import Employee
from fleet.work.tables import WorkSession


@dataclass(frozen=True)
class SessionOpening:
    """A handler adds to the lists. For something to be told only once, see `leave_news`."""

    employee: Employee
    repositories: list[str] = field(default_factory=list)
    paragraphs: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class SessionClosed:
    """Sent before the next session can open."""

    employee: Employee
    session: WorkSession
