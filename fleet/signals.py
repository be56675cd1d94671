"""What one subject tells the others, inside the transaction in which it happens.

A handler that raises `Refusal` refuses the whole act.
"""

from dataclasses import dataclass

from fleet.employees.tables import Employee, Halt
from fleet.employees.terms import Terms
from fleet.machines.tables import Machine


@dataclass(frozen=True)
class TermsSet:
    """A hire was accepted, or an employee's terms were changed. `None` in them means unchanged."""

    employee: Employee
    terms: Terms
    hiring: bool
    actor: str


@dataclass(frozen=True)
class EmployeeHalted:
    """A reason to stop has newly come up, perhaps on top of another."""

    employee: Employee
    reason: Halt


@dataclass(frozen=True)
class EmployeeResumed:
    """No reason to stop is left. A finished hire is the first time."""

    employee: Employee


@dataclass(frozen=True)
class EmployeeKeysRevoked:
    """Offboarding, quarantine or the customer's deletion: nothing issued so far may work again."""

    employee: Employee


@dataclass(frozen=True)
class SitesAllowing:
    """May these entries join the employee's list? A handler may refuse, and writes nothing."""

    employee: Employee
    entries: list[str]


@dataclass(frozen=True)
class RestoredFromBackup:
    """The database is older than the world: void whatever may have been used since."""


@dataclass(frozen=True)
class MachineConnected:
    machine: Machine
