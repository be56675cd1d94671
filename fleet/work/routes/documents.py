import re
from datetime import datetime
from typing import Annotated

from pydantic import BaseModel, Field

from core.errors import Refusal
from core.link import work
from fleet.customers.lookup import find_customer
from fleet.employees.lookup import find_employed, find_employee
from fleet.employees.tables import Employee
from fleet.errors import Conflict, NotFound
from fleet.journal.chain import record
from fleet.names import folded
from fleet.routing import Anyone, TheController, View, api_router
from fleet.settings import Strict
from fleet.store.database import Transaction
from fleet.work import documents, legacy
from fleet.work.documents import MEMORY
from fleet.work.merging import merge
from fleet.work.routes.shared import journal
from fleet.work.tables import CompanyBrief, Document, Version
from fleet.work.texts import MAX_BRIEF_CHARS, Tidied, tidy

router = api_router("memory and skills")


class Brief(Strict):
    text: Annotated[str, Field(max_length=MAX_BRIEF_CHARS), Tidied]


class MemoryEdit(Strict):
    text: Annotated[str, Field(max_length=work.MAX_MEMORY_CHARS), Tidied]
    based_on: int | None = Field(None, description="The version edited; later ones are merged in.")


class SkillEdit(Strict):
    files: dict[str, str] = Field(min_length=1, description="Text by path; SKILL.md is the entry.")
    read_only: bool | None = Field(None, description="A new skill is; an existing one stays as is.")


class Review(Strict):
    accept: bool


class VersionView(View):
    name: str
    number: int
    read_only: bool
    awaits_review: bool
    author: str
    remark: str
    at: datetime
    files: dict[str, str]


class MemoryView(BaseModel):
    text: str
    version: int


def _skill_name(typed: str) -> str:
    name: str = folded(typed)
    if not re.fullmatch(work.SKILL_NAME, name):
        raise Refusal(f"{typed[:80]!r} is not a skill's name: use up to 64 letters, digits and -._")
    return name


def _numbered(
    db: Transaction, employee: Employee, document: Document, name: str, number: int
) -> Version:
    for version in documents.history(db, employee.id, document, name):
        if version.number == number:
            return version
    raise NotFound(f"{name} has no version {number}")


def _memory_view(version: Version | None) -> MemoryView:
    if version is None:
        return MemoryView(text="", version=0)
    return MemoryView(text=version.files.get(MEMORY, ""), version=version.number)


@router.get("/employees/{employee}/memory")
def show_memory(
    controller: TheController, caller: Anyone, employee: str, version: int | None = None
) -> MemoryView:
    with controller.read() as db:
        found = find_employee(db, caller, employee)
        if version is None:
            return _memory_view(documents.latest(db, found.id, Document.MEMORY, MEMORY))
        return _memory_view(_numbered(db, found, Document.MEMORY, MEMORY, version))


@router.put("/employees/{employee}/memory")
def edit_memory(
    controller: TheController, caller: Anyone, employee: str, edit: MemoryEdit
) -> MemoryView:
    """Arrives with the next session. One that clashes with a later version stays in history."""
    with controller.write() as db:
        found = find_employed(db, caller, employee)
        standing = documents.memory_of(db, found.id)
        base = standing if edit.based_on is None else ""
        if edit.based_on:
            base = _memory_view(_numbered(db, found, Document.MEMORY, MEMORY, edit.based_on)).text
        merged = merge(base, standing, edit.text, work.MAX_MEMORY_CHARS)

        def save(text: str, remark: str = "") -> Version:
            files = documents.memory_files(text)
            return documents.save(
                db, found.id, Document.MEMORY, MEMORY, files, caller.actor, remark=remark
            )

        saved = save(edit.text if merged is None else merged)
        if merged is None:
            save(standing, f"put back: version {saved.number} could not be merged with it")
        journal(db, caller, "memory.edit", found, version=saved.number, merged=merged is not None)
    if merged is None:
        raise Conflict(
            f"the memory has changed since version {edit.based_on}, in the same lines; "
            f"your text is kept in the history as version {saved.number}"
        )
    return _memory_view(saved)


@router.get("/employees/{employee}/memory/versions")
def memory_history(controller: TheController, caller: Anyone, employee: str) -> list[VersionView]:
    with controller.read() as db:
        found = find_employee(db, caller, employee)
        versions = documents.history(db, found.id, Document.MEMORY, MEMORY)
    return [VersionView.model_validate(version) for version in versions]


@router.get("/employees/{employee}/review")
def show_review(controller: TheController, caller: Anyone, employee: str) -> list[VersionView]:
    """The memory and own skills that a quarantine set aside."""
    with controller.read() as db:
        held = legacy.awaiting_review(db, find_employee(db, caller, employee).id)
    return [VersionView.model_validate(version) for version in held]


@router.post("/employees/{employee}/review")
def end_review(
    controller: TheController, caller: Anyone, employee: str, review: Review
) -> list[VersionView]:
    with controller.write() as db:
        found = find_employed(db, caller, employee)
        if not (held := legacy.awaiting_review(db, found.id)):
            raise Conflict(f"nothing of {found.name}'s awaits a review")
        legacy.end_review(db, found, review.accept, caller.actor)
        journal(db, caller, "memory.review", found, accepted=review.accept)
    return [VersionView.model_validate(version) for version in held]


@router.get("/employees/{employee}/skills")
def list_skills(controller: TheController, caller: Anyone, employee: str) -> list[VersionView]:
    with controller.read() as db:
        skills = documents.in_force(db, find_employee(db, caller, employee).id, Document.SKILL)
    return [VersionView.model_validate(version) for version in skills]


@router.get("/employees/{employee}/skills/{skill}/versions")
def skill_history(
    controller: TheController, caller: Anyone, employee: str, skill: str
) -> list[VersionView]:
    """Newest first. A version without files is a removal."""
    with controller.read() as db:
        found = find_employee(db, caller, employee)
        versions = documents.history(db, found.id, Document.SKILL, _skill_name(skill))
    if not versions:
        raise NotFound(f"{found.name} has no skill {skill}; see `fleet skill list`")
    return [VersionView.model_validate(version) for version in versions]


@router.put("/employees/{employee}/skills/{skill}")
def give_skill(
    controller: TheController, caller: Anyone, employee: str, skill: str, edit: SkillEdit
) -> VersionView:
    name, files = _skill_name(skill), {path: tidy(text) for path, text in edit.files.items()}
    with controller.write() as db:
        found = find_employed(db, caller, employee)
        given = edit.read_only
        if given is None:
            earlier = documents.latest(db, found.id, Document.SKILL, name)
            given = earlier.read_only if earlier and earlier.files else True
        saved = documents.save(
            db, found.id, Document.SKILL, name, files, caller.actor, read_only=given
        )
        journal(db, caller, "skill.set", found, skill=name, version=saved.number)
    return VersionView.model_validate(saved)


@router.delete("/employees/{employee}/skills/{skill}")
def remove_skill(
    controller: TheController, caller: Anyone, employee: str, skill: str
) -> VersionView:
    name = _skill_name(skill)
    with controller.write() as db:
        found = find_employed(db, caller, employee)
        earlier = documents.latest(db, found.id, Document.SKILL, name)
        if earlier is None or not earlier.files:
            raise NotFound(f"{found.name} has no skill {name}; see `fleet skill list`")
        saved = documents.save(
            db, found.id, Document.SKILL, name, {}, caller.actor, remark="removed"
        )
        journal(db, caller, "skill.remove", found, skill=name)
    return VersionView.model_validate(saved)


@router.get("/customers/{customer}/brief")
def show_brief(controller: TheController, caller: Anyone, customer: str) -> Brief:
    with controller.read() as db:
        brief = db.get(CompanyBrief, find_customer(db, caller, customer).id)
    return Brief(text=brief.text if brief else "")


@router.put("/customers/{customer}/brief")
def set_brief(controller: TheController, caller: Anyone, customer: str, brief: Brief) -> Brief:
    """Every session of the customer's employees opens with it."""
    with controller.write() as db:
        found = find_customer(db, caller, customer)
        db.merge(CompanyBrief(customer_id=found.id, text=brief.text))
        record(db, caller.actor, "brief.set", found.id, found.name)
    return brief
