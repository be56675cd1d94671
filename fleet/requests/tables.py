from datetime import datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from fleet.employees.tables import Employee
from fleet.github.tables import Repository
from fleet.requests.rules import Decider, Kind
from fleet.store.base import CustomerId, EmployeeId, Table, owned_by


class State(StrEnum):
    PENDING = "pending"
    APPROVED = "approved"  # and not yet used
    RUNNING = "running"
    DONE = "done"
    REJECTED = "rejected"
    WITHDRAWN = "withdrawn"
    LAPSED = "lapsed"
    VOID = "void"
    UNDONE = "undone"


OPEN_STATES = (State.PENDING, State.APPROVED, State.RUNNING)


class Request(Table):
    """Change `state` with `lifecycle.move`."""

    __tablename__ = "requests"

    id: Mapped[str] = mapped_column(primary_key=True)
    customer_id: Mapped[CustomerId]
    employee_id: Mapped[EmployeeId]
    kind: Mapped[Kind]
    state: Mapped[State] = mapped_column(index=True)
    # The repository, the site or the workspace's tool.
    place: Mapped[str]
    repository_id: Mapped[str | None] = mapped_column(owned_by("repositories.id"))
    branch: Mapped[str | None]
    # With the above, exactly what is asked: the commit, the amount or the arguments' digest.
    exactly: Mapped[str] = mapped_column(default="")
    summary: Mapped[str]
    reason: Mapped[str] = mapped_column(default="")
    details: Mapped[dict[str, Any]] = mapped_column(default=dict)
    # The commits of a push or the files of a merge, which can be large.
    change: Mapped[dict[str, Any]] = mapped_column(default=dict, deferred=True)
    concerns: Mapped[list[str]] = mapped_column(default=list)
    filed_at: Mapped[datetime] = mapped_column(index=True)
    changed_at: Mapped[datetime]
    outcome: Mapped[str] = mapped_column(default="")

    # The AI lead that holds it, or decided it. Without one, a pending request is with a person.
    lead_id: Mapped[str | None] = mapped_column(index=True)
    referred_at: Mapped[datetime | None]
    own_task: Mapped[bool] = mapped_column(default=False)

    decider: Mapped[Decider | None]
    decided_by: Mapped[str | None]
    answerable: Mapped[str | None]
    decided_at: Mapped[datetime | None]
    answer: Mapped[str] = mapped_column(default="")
    # A person rejected it, or was deciding it when it was withdrawn.
    refused: Mapped[bool] = mapped_column(default=False)

    undone_at: Mapped[datetime | None]
    undone_by: Mapped[str | None]
    # When to try the part of an undo that happens on GitHub.
    undo_at: Mapped[datetime | None] = mapped_column(index=True)

    employee: Mapped[Employee] = relationship(lazy="joined")
    repository: Mapped[Repository | None] = relationship(lazy="joined")


class Mark(Table):
    """Something that a request holds, by which it is known again: a commit, a change, a site."""

    __tablename__ = "request_marks"

    mark: Mapped[str] = mapped_column(primary_key=True)
    request_id: Mapped[str] = mapped_column(owned_by("requests.id"), primary_key=True, index=True)


class Push(Table):
    """One try at using a push's approval. It is deleted when its outcome is known."""

    __tablename__ = "pushes"

    id: Mapped[str] = mapped_column(primary_key=True)
    request_id: Mapped[str] = mapped_column(owned_by("requests.id"), unique=True)
    old: Mapped[str]
    # None once the key is used.
    key_digest: Mapped[str | None] = mapped_column(unique=True)
    deadline: Mapped[datetime]
    relayed_by: Mapped[str | None]
    accepted: Mapped[bool] = mapped_column(default=False)
    settle_at: Mapped[datetime]

    request: Mapped[Request] = relationship(lazy="joined")


class PullRequest(Table):
    __tablename__ = "pull_requests"
    __table_args__ = (UniqueConstraint("repository_id", "number"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    repository_id: Mapped[str] = mapped_column(owned_by("repositories.id"))
    employee_id: Mapped[EmployeeId]
    number: Mapped[int]
    branch: Mapped[str]
    approved_commit: Mapped[str]
    # Why GitHub's record is not known to be what was approved.
    unverified: Mapped[str | None]
    begun_at: Mapped[datetime]
    # The reviews and checks that have already woken the employee.
    told: Mapped[list[str]] = mapped_column(default=list)
    # None once it is closed.
    poll_at: Mapped[datetime | None] = mapped_column(index=True)

    employee: Mapped[Employee] = relationship(lazy="joined")
    repository: Mapped[Repository] = relationship(lazy="joined")


class Permission(Table):
    __tablename__ = "standing_permissions"

    id: Mapped[str] = mapped_column(primary_key=True)
    repository_id: Mapped[str] = mapped_column(owned_by("repositories.id"), index=True)
    # The default branch when it was granted.
    branch: Mapped[str]
    employee_ids: Mapped[list[str]]
    pushes: Mapped[bool]
    merges: Mapped[bool]
    granted_by: Mapped[str]
    granted_at: Mapped[datetime]

    repository: Mapped[Repository] = relationship(lazy="joined")


class TrustSwitch(Table):
    __tablename__ = "trust_switches"

    customer_id: Mapped[str] = mapped_column(owned_by("customers.id"), primary_key=True)
    turned_on_by: Mapped[str]


class TrustHold(Table):
    """A hold still counts against trust for 30 days after it is lifted."""

    __tablename__ = "trust_holds"

    employee_id: Mapped[str] = mapped_column(owned_by("employees.id"), primary_key=True)
    lifted_at: Mapped[datetime | None]
