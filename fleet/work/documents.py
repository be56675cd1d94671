"""An employee's memory and skills, with their versions."""

import json
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath

from sqlalchemy import Select, delete, select

from core.errors import Refusal
from core.link import work
from core.policy.filter import Hit, scan, scan_file
from fleet.employees.tables import Employee
from fleet.events.publish import tell_manager
from fleet.filtering.guard import record_refusal
from fleet.store.database import Transaction
from fleet.work.merging import merge
from fleet.work.news import leave_news
from fleet.work.tables import Document, Version, WorkSession
from fleet.work.texts import tidy

MEMORY = "MEMORY.md"
SKILL_ENTRY = "SKILL.md"
EMPLOYEE = "employee"
VERSIONS_KEPT = 100
# As JSON, for own and for given skills each: both travel in one frame with the messages.
MAX_SKILLS_JSON_BYTES = 600_000

Files = Mapping[str, str]


def in_force(db: Transaction, employee_id: str, document: Document) -> list[Version]:
    current = select(Version).where(
        Version.employee_id == employee_id, Version.document == document, Version.current
    )
    return [version for version in db.scalars(current.order_by(Version.name)) if version.files]


def history(db: Transaction, employee_id: str, document: Document, name: str) -> Sequence[Version]:
    """Newest first."""
    return db.scalars(_versions(employee_id, document, name)).all()


def latest(db: Transaction, employee_id: str, document: Document, name: str) -> Version | None:
    return db.scalar(_versions(employee_id, document, name).limit(1))


def _versions(employee_id: str, document: Document, name: str) -> Select[Version]:
    return (
        select(Version)
        .filter_by(employee_id=employee_id, document=document, name=name)
        .order_by(Version.number.desc())
    )


def memory_of(db: Transaction, employee_id: str) -> str:
    version = latest(db, employee_id, Document.MEMORY, MEMORY)
    return version.files.get(MEMORY, "") if version else ""


def memory_files(text: str) -> Files:
    text = tidy(text).strip()
    return {MEMORY: text} if text else {}


def as_skill(version: Version) -> work.Skill:
    return work.Skill(name=version.name, files=version.files, read_only=version.read_only)


def save(
    db: Transaction,
    employee_id: str,
    document: Document,
    name: str,
    files: Files,
    author: str,
    *,
    read_only: bool = False,
    remark: str = "",
) -> Version:
    if files and document is Document.SKILL:
        _check_skill(db, employee_id, name, files, read_only)
    elif len(files.get(MEMORY, "")) > work.MAX_MEMORY_CHARS:
        raise Refusal(f"a memory holds at most {work.MAX_MEMORY_CHARS:,} characters; shorten it")
    previous = latest(db, employee_id, document, name)
    if previous and (previous.files, previous.read_only) == (files, read_only):
        return previous
    if previous:
        previous.current = False
    same = {"employee_id": employee_id, "document": document, "name": name}
    version = Version(
        **same,
        number=previous.number + 1 if previous else 1,
        files=dict(files),
        read_only=read_only,
        current=True,
        author=author,
        remark=remark,
        at=db.now,
    )
    db.add(version)
    too_old = (Version.number <= version.number - VERSIONS_KEPT, ~Version.awaits_review)
    db.execute(delete(Version).filter_by(**same).where(*too_old))
    return version


def _check_skill(db: Transaction, employee_id: str, name: str, files: Files, given: bool) -> None:
    if SKILL_ENTRY not in files or len(files) > work.MAX_SKILL_FILES:
        raise Refusal(f"a skill needs a {SKILL_ENTRY}, and at most {work.MAX_SKILL_FILES} files")
    for path in files:
        parts = PurePosixPath(path).parts
        plain = "/".join(parts) == path and ".." not in parts and path.isprintable()
        inside_a_file = any(str(folder) in files for folder in PurePosixPath(path).parents)
        if not parts or not plain or inside_a_file or len(path.encode()) > 200:
            raise Refusal(f"{path[:200]!r} is not a plain path inside the skill's folder")
    others = [
        version.files
        for version in in_force(db, employee_id, Document.SKILL)
        if version.read_only == given and version.name != name
    ]
    size = len(json.dumps([files, *others], ensure_ascii=False).encode())
    if len(others) >= work.MAX_SKILLS or size > MAX_SKILLS_JSON_BYTES:
        raise Refusal(
            f"an employee has at most {work.MAX_SKILLS} {'given' if given else 'own'} skills, "
            f"of {MAX_SKILLS_JSON_BYTES // 1000} kB in all; remove or shorten one"
        )


def merge_files(base: Files, employees: Files, persons: Files, max_chars: int) -> Files | None:
    merged = {
        path: merge(base.get(path, ""), employees.get(path, ""), persons.get(path, ""), max_chars)
        for path in sorted({*base, *employees, *persons})
    }
    if None in merged.values():
        return None
    return {path: text for path, text in merged.items() if text}


def keep_edits(
    db: Transaction, employee: Employee, session: WorkSession, ended: work.SessionEnded
) -> None:
    """Store what a session wrote, joined with whatever people changed meanwhile."""
    opened_with = db.scalars(select(Version).where(Version.id.in_(session.base_versions))).all()
    bases = {(each.document, each.name): each.files for each in opened_with if not each.read_only}
    written: dict[tuple[Document, str], Files] = {}
    if ended.memory is not None:
        written[Document.MEMORY, MEMORY] = memory_files(ended.memory)
    if ended.skills is not None and "skills" in employee.tool_groups:
        # Removals come first, as they make room.
        kept = {(Document.SKILL, s.name): s.files for s in ended.skills[: work.MAX_SKILLS]}
        written |= {key: {} for key in bases if key[0] is Document.SKILL and key not in kept}
        written |= kept
    for (document, name), files in written.items():
        base = bases.get((document, name), {})
        if files == base:
            continue
        try:
            _keep_edit(db, employee, document, name, base, files)
        except Refusal as refusal:
            leave_news(db, employee, f"Your last change to a {document} was not kept: {refusal}")


def _keep_edit(
    db: Transaction, employee: Employee, document: Document, name: str, base: Files, files: Files
) -> None:
    if hits := _hits(document, name, files):
        raise Refusal(record_refusal(db, employee, document, hits))
    theirs = latest(db, employee.id, document, name)
    if theirs and theirs.files and theirs.read_only:
        raise Refusal(f"{name} was given by a person and is read-only; choose another name")
    if theirs is None or theirs.files in (base, files):
        save(db, employee.id, document, name, files, EMPLOYEE)
        return
    limit = work.MAX_MEMORY_CHARS if document is Document.MEMORY else work.MAX_SKILLS_BYTES
    merged = merge_files(base, files, theirs.files, limit)
    if merged is not None and (document is Document.MEMORY or SKILL_ENTRY in merged):
        remark = f"merged with version {theirs.number}"
        save(db, employee.id, document, name, merged, EMPLOYEE, remark=remark)
        return
    remark = f"could not be merged with version {theirs.number}"
    save(db, employee.id, document, name, files, EMPLOYEE, remark=remark)
    text = f"{employee.name}'s own edit of {name} {remark}, which stays in the history."
    tell_manager(db, employee, "edit-not-merged", text)


def _hits(document: Document, name: str, files: Files) -> list[Hit]:
    if document is Document.MEMORY:
        return scan(files.get(MEMORY, ""), "the memory")
    return [
        hit for path, text in files.items() for hit in scan_file(f"{name}/{path}", text.encode())
    ]
