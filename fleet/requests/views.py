"""A request as the API, the events and an AI lead see it."""

import json
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from pydantic import BaseModel

from core.link.git import Commit, FileChange
from core.policy.filter.invisible import spelt_out
from fleet.employees.tables import Employee
from fleet.events.publish import Event
from fleet.requests.cases import case_of
from fleet.requests.rules import APPROVAL_LASTS, Decider, Kind, kept_for_person
from fleet.requests.tables import Request, State
from fleet.store.database import Transaction

_MODES = {"100755": " (executable)", "120000": " (symbolic link)"}


class RequestView(BaseModel):
    id: str
    kind: Kind
    state: State
    customer: str
    employee: str
    summary: str
    reason: str
    place: str
    details: dict[str, Any]
    filed_at: datetime
    lead: str | None
    decider: Decider | None
    decided_by: str | None
    answerable: str | None
    decided_at: datetime | None
    answer: str
    lapses_at: datetime | None
    undone_by: str | None
    outcome: str


class RequestDetail(RequestView):
    kept_for_person: list[str]
    # The exact change, as text.
    change: str


class RequestFiled(Event):
    """Unless it is kept for a person, the workspace may refer it to an AI lead."""

    TYPE = "request.filed"

    request: RequestView
    manager: str
    kept_for_person: list[str]


class RequestChanged(Event):
    """A request was referred, decided, used, ended or undone."""

    TYPE = "request.changed"

    request: RequestView


def request_view(db: Transaction, request: Request) -> RequestView:
    unused_since = request.decided_at if request.state is State.APPROVED else None
    worked_out = {
        "customer": request.employee.customer.name,
        "employee": request.employee.name,
        "lead": request.lead_id and db.get_one(Employee, request.lead_id).name,
        "lapses_at": unused_since and unused_since + APPROVAL_LASTS,
    }
    stored = {name: getattr(request, name) for name in RequestView.model_fields.keys() - worked_out}
    return RequestView.model_validate(stored | worked_out)


def request_detail(db: Transaction, request: Request) -> RequestDetail:
    pending = request.state is State.PENDING
    return RequestDetail(
        **dict(request_view(db, request)),
        kept_for_person=kept_for_person(case_of(db, request)) if pending else [],
        change=spelt_out("\n".join(_change_lines(request))),
    )


def commits_of(request: Request) -> list[Commit]:
    return [Commit.model_validate(each) for each in request.change.get("commits", ())]


def _change_lines(request: Request) -> Iterator[str]:
    if request.kind is Kind.ACT:
        yield json.dumps(request.change, indent=2, ensure_ascii=False)
        return
    for commit in commits_of(request):
        yield f"commit {commit.id}"
        if len(commit.parents) > 1:
            yield f"Merge: {' '.join(commit.parents)} (without what it takes as it is)"
        yield f"Author: {commit.author}"
        if commit.committer != commit.author:
            yield f"Committer: {commit.committer}"
        yield "".join(f"\n    {line}" for line in commit.message.rstrip("\n").split("\n")) + "\n"
        for file in commit.files:
            yield from _file_lines(file)
    for each in request.change.get("files", ()):
        yield from _file_lines(FileChange.model_validate(each))


def _file_lines(file: FileChange) -> Iterator[str]:
    def shown(path: str) -> str:  # a line break in a name must not pass for the next line
        return path if path.isprintable() else json.dumps(path)

    yield f"--- a/{shown(file.previous_path or file.path)}"
    yield f"+++ b/{shown(file.path)}{_MODES.get(file.mode, '')}" if file.blob else "+++ /dev/null"
    if file.parent:
        yield "(the merge drops what its second parent changed here)"
    if file.content != "text":
        yield f"({file.content} {file.blob or 'removed'})"
    yield f"{file.hunks}\n"
