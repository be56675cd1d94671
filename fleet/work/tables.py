from datetime import datetime
from enum import StrEnum
from typing import Annotated, Any

from sqlalchemy import JSON, Index, UniqueConstraint, text
from sqlalchemy.orm import Mapped, mapped_column

from core.link.work import Outcome
from fleet.store.base import CustomerId, EmployeeId, Table, owned_by
from fleet.work.decision import Cause, Purpose

SessionId = Annotated[str, mapped_column(owned_by("sessions.id"), index=True)]
Command = Annotated[list[str] | None, mapped_column(JSON(none_as_null=True))]


class Schedule(Table):
    """When one employee works. Every employee has one from its hire."""

    __tablename__ = "schedules"

    employee_id: Mapped[EmployeeId] = mapped_column(primary_key=True)
    shifts: Mapped[list[str]] = mapped_column(default=list)
    # For shifts that name no zone of their own.
    zone: Mapped[str]
    on_call: Mapped[bool] = mapped_column(default=False)
    # When the decision to wake is due again. Empty while only an event can change it.
    look_at: Mapped[datetime | None] = mapped_column(index=True)
    retry_at: Mapped[datetime | None]
    outages: Mapped[int] = mapped_column(default=0)
    on_call_notice_until: Mapped[datetime | None]


class SessionState(StrEnum):
    # Started by hand, and waiting for its turn.
    QUEUED = "queued"
    OPEN = "open"
    ENDED = "ended"


_IS_OPEN = text("state = 'open'")


class WorkSession(Table):
    __tablename__ = "sessions"
    __table_args__ = (
        Index(
            "one_open_session",
            "employee_id",
            unique=True,
            sqlite_where=_IS_OPEN,
            postgresql_where=_IS_OPEN,
        ),
        Index("sessions_by_state", "employee_id", "state"),
        Index("sessions_by_end", "employee_id", "ended_at"),
    )

    id: Mapped[str] = mapped_column(primary_key=True)
    employee_id: Mapped[EmployeeId]
    state: Mapped[SessionState] = mapped_column(index=True)
    purpose: Mapped[Purpose]
    causes: Mapped[list[str]] = mapped_column(default=list)
    # Given by hand, in place of the tier's runner.
    command: Mapped[Command]
    machine_id: Mapped[str | None]
    key_hash: Mapped[str | None]
    # The monthly cap when it opened.
    cap_usd: Mapped[float | None]
    # The chat that it was opened for, and every chat that its record holds.
    conversation: Mapped[str | None]
    chats: Mapped[list[str]] = mapped_column(default=list)
    continues: Mapped[str | None]
    # What it was given, apart from the key, and the versions that its edits are based on.
    opening: Mapped[dict[str, Any]] = mapped_column(default=dict, deferred=True)
    base_versions: Mapped[list[int]] = mapped_column(JSON, default=list)

    created_at: Mapped[datetime] = mapped_column(index=True)
    opened_at: Mapped[datetime | None]
    started_at: Mapped[datetime | None]
    deadline: Mapped[datetime | None]
    stopping: Mapped[bool] = mapped_column(default=False)
    stopped_by: Mapped[str | None]
    ended_at: Mapped[datetime | None]
    outcome: Mapped[Outcome | None]
    detail: Mapped[str] = mapped_column(default="")
    exit_status: Mapped[int | None]
    reply: Mapped[str] = mapped_column(default="")
    note: Mapped[str] = mapped_column(default="")
    output_bytes: Mapped[int] = mapped_column(default=0)


class Output(Table):
    __tablename__ = "session_output"

    id: Mapped[int] = mapped_column(primary_key=True)
    session_id: Mapped[SessionId]
    at: Mapped[datetime] = mapped_column(index=True)
    stream: Mapped[str]
    data: Mapped[bytes]


class Progress(Table):
    """The latest "working on now"."""

    __tablename__ = "progress"

    employee_id: Mapped[EmployeeId] = mapped_column(primary_key=True)
    at: Mapped[datetime]
    working_on: Mapped[dict[str, Any]]


class Message(Table):
    """A person's message, or the employee's reply."""

    __tablename__ = "messages"
    __table_args__ = (
        Index("messages_by_conversation", "employee_id", "conversation", "id"),
        {"sqlite_autoincrement": True},
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    employee_id: Mapped[EmployeeId]
    conversation: Mapped[str]
    author: Mapped[str]
    text: Mapped[str]
    at: Mapped[datetime]
    is_reply: Mapped[bool] = mapped_column(default=False)
    reply_id: Mapped[int | None]
    # The latest session that it was handed to.
    session_id: Mapped[str | None]


class Conversation(Table):
    __tablename__ = "conversations"

    employee_id: Mapped[EmployeeId] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    summary: Mapped[str] = mapped_column(default="")
    last_session_id: Mapped[str | None]


class Wake(Table):
    """Something that needs a session. The row stays until one has dealt with it."""

    __tablename__ = "wakes"

    id: Mapped[int] = mapped_column(primary_key=True)
    employee_id: Mapped[EmployeeId]
    cause: Mapped[Cause]
    at: Mapped[datetime]
    text: Mapped[str] = mapped_column(default="")
    urgent: Mapped[bool] = mapped_column(default=False)
    conversation: Mapped[str | None]
    # The id of the message, routine, watcher, queued session or cut-off session behind it.
    source: Mapped[str | None]
    session_id: Mapped[str | None] = mapped_column(index=True)
    # It came after the latest session had opened.
    late: Mapped[bool] = mapped_column(default=True)
    cut_offs: Mapped[int] = mapped_column(default=0)
    dormant: Mapped[bool] = mapped_column(default=False)


class News(Table):
    """Told to the next session; it wakes nobody."""

    __tablename__ = "news"

    id: Mapped[int] = mapped_column(primary_key=True)
    employee_id: Mapped[EmployeeId]
    text: Mapped[str]
    session_id: Mapped[str | None]


class Routine(Table):
    __tablename__ = "routines"
    __table_args__ = (UniqueConstraint("employee_id", "title"),)

    id: Mapped[str] = mapped_column(primary_key=True)
    employee_id: Mapped[EmployeeId]
    title: Mapped[str]
    brief: Mapped[str]
    days: Mapped[str]
    time: Mapped[str]
    zone: Mapped[str]
    # Empty while it is switched off.
    next_at: Mapped[datetime | None] = mapped_column(index=True)

    @property
    def on(self) -> bool:
        return self.next_at is not None


class Watcher(Table):
    __tablename__ = "watchers"
    __table_args__ = (UniqueConstraint("employee_id", "name"),)

    id: Mapped[str] = mapped_column(primary_key=True)
    employee_id: Mapped[EmployeeId]
    name: Mapped[str]
    command: Mapped[str]
    every_minutes: Mapped[int]
    # Empty while it is paused.
    next_at: Mapped[datetime | None] = mapped_column(index=True)
    last_run_at: Mapped[datetime | None]
    paused_by: Mapped[str | None]
    failures: Mapped[int] = mapped_column(default=0)


class WatcherRun(Table):
    __tablename__ = "watcher_runs"

    id: Mapped[str] = mapped_column(primary_key=True)
    watcher_id: Mapped[str] = mapped_column(owned_by("watchers.id"), index=True)
    at: Mapped[datetime]
    is_test: Mapped[bool]
    exit_status: Mapped[int | None]
    output: Mapped[str] = mapped_column(default="")
    errors: Mapped[str] = mapped_column(default="")


class Document(StrEnum):
    MEMORY = "memory"
    SKILL = "skill"


class Version(Table):
    """One version of an employee's memory or of a skill. One without files is a removal."""

    __tablename__ = "versions"
    __table_args__ = (UniqueConstraint("employee_id", "document", "name", "number"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    employee_id: Mapped[EmployeeId]
    document: Mapped[Document]
    name: Mapped[str]
    number: Mapped[int]
    files: Mapped[dict[str, str]] = mapped_column(JSON)
    read_only: Mapped[bool]
    current: Mapped[bool]
    awaits_review: Mapped[bool] = mapped_column(default=False)
    author: Mapped[str]
    remark: Mapped[str]
    at: Mapped[datetime]


class ServerState(StrEnum):
    ON = "on"
    OFF = "off"
    REFUSED = "refused"


class LocalServer(Table):
    """A tool server on the employee's computer. Of a refused one, only name and reason are kept."""

    __tablename__ = "tool_servers"

    id: Mapped[int] = mapped_column(primary_key=True)
    employee_id: Mapped[EmployeeId]
    name: Mapped[str]
    state: Mapped[ServerState]
    settings: Mapped[dict[str, Any]] = mapped_column(default=dict)
    reason: Mapped[str] = mapped_column(default="")
    at: Mapped[datetime]


class CompanyBrief(Table):
    __tablename__ = "company_briefs"

    customer_id: Mapped[CustomerId] = mapped_column(primary_key=True)
    text: Mapped[str]


class Workspace(Table):
    """Where a customer's workspace serves its tools."""

    __tablename__ = "workspaces"

    customer_id: Mapped[CustomerId] = mapped_column(primary_key=True)
    url: Mapped[str]
    sealed_token: Mapped[bytes]
