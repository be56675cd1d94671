"""What an employee leaves for a successor, and what is set aside when it may be compromised."""

from collections.abc import Sequence

from pydantic import BaseModel
from sqlalchemy import delete, select, update

from core.link import work
from fleet.employees.tables import Employee
from fleet.journal.chain import CONTROLLER
from fleet.store.database import Transaction
from fleet.work import documents
from fleet.work.documents import MEMORY, SKILL_ENTRY
from fleet.work.merging import merge
from fleet.work.routines import routines_of
from fleet.work.tables import (
    Conversation,
    Document,
    LocalServer,
    ServerState,
    Version,
    WorkSession,
)
from fleet.work.tool_servers import servers_of

NOTES_HANDED_OVER = 10
HANDOVER_SKILL = "handover"
HANDOVER_HEAD = f"---\nname: {HANDOVER_SKILL}\ndescription: What your predecessor left.\n---\n\n"


class Legacy(BaseModel):
    memory: str = ""
    skills: list[work.Skill] = []
    routine_titles: list[str] = []
    tool_servers: list[str] = []
    notes: list[str] = []  # Oldest first.


def gather(db: Transaction, employee: Employee) -> Legacy:
    notes = db.scalars(
        select(WorkSession.note)
        .where(WorkSession.employee_id == employee.id, WorkSession.note != "")
        .order_by(WorkSession.ended_at.desc())
        .limit(NOTES_HANDED_OVER)
    ).all()
    return Legacy(
        memory=documents.memory_of(db, employee.id),
        skills=[documents.as_skill(version) for version in _own(db, employee, Document.SKILL)],
        routine_titles=[routine.title for routine in routines_of(db, employee.id)],
        tool_servers=[server.name for server in servers_of(db, employee.id, ServerState.ON)],
        notes=list(reversed(notes)),
    )


def _own(db: Transaction, employee: Employee, document: Document) -> list[Version]:
    return [each for each in documents.in_force(db, employee.id, document) if not each.read_only]


def inherit(db: Transaction, employee: Employee, legacy: Legacy, handover_text: str) -> None:
    def save(document: Document, name: str, files: documents.Files, given: bool = False) -> None:
        remark = "from a handover"
        documents.save(
            db, employee.id, document, name, files, CONTROLLER, read_only=given, remark=remark
        )

    save(Document.MEMORY, MEMORY, documents.memory_files(legacy.memory))
    for skill in legacy.skills:
        save(Document.SKILL, skill.name, skill.files)
    save(Document.SKILL, HANDOVER_SKILL, {SKILL_ENTRY: HANDOVER_HEAD + handover_text}, given=True)


def hold_for_review(db: Transaction, employee: Employee) -> None:
    """Take whatever the employee wrote for its future self out of its sessions."""
    for document in Document:
        for version in _own(db, employee, document):
            version.awaits_review = True
            remark = f"version {version.number} awaits a person's review"
            documents.save(db, employee.id, document, version.name, {}, CONTROLLER, remark=remark)
    db.execute(update(Conversation).filter_by(employee_id=employee.id).values(summary=""))
    db.execute(delete(LocalServer).filter_by(employee_id=employee.id, state=ServerState.ON))


def awaiting_review(db: Transaction, employee_id: str) -> Sequence[Version]:
    held = select(Version).where(Version.employee_id == employee_id, Version.awaits_review)
    return db.scalars(held.order_by(Version.id)).all()


def end_review(db: Transaction, employee: Employee, accept: bool, actor: str) -> None:
    """Accepted texts come back beside newer ones; where that cannot be, the newer stands."""
    for held in awaiting_review(db, employee.id):
        held.awaits_review = False
        newer = documents.latest(db, employee.id, held.document, held.name)
        files: documents.Files | None = held.files
        if held.document is Document.MEMORY:
            learnt = documents.memory_of(db, employee.id)
            both = merge("", held.files[MEMORY], learnt, work.MAX_MEMORY_CHARS)
            files = documents.memory_files(both) if both else None
        elif newer and newer.files:
            files = None
        if accept and files:
            remark = f"version {held.number}, reviewed"
            documents.save(db, employee.id, held.document, held.name, files, actor, remark=remark)
