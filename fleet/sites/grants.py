from dataclasses import dataclass


@dataclass(frozen=True)
class Grant:
    """A reason why a site is on an employee's list."""

    entry: str
    # Completes "listed as …" for operators: "the model gateway".
    source: str
    # None is every employee of the customer.
    employee_id: str | None = None
    daemon_only: bool = False
