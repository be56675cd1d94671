"""Memory and own skills, as a session leaves them. The employee's own user reads the files."""

import asyncio
import hashlib
import json
import re
from asyncio.subprocess import DEVNULL, PIPE

from pydantic import BaseModel, ValidationError

from agent_host import account, units
from agent_host.sessions.ledger import Entry
from core.link import work

READ_TIMEOUT_S = 20
MAX_LISTING_BYTES = 16 * 1024 * 1024
MAX_PROBLEMS = 20


class Found(BaseModel):
    memory: str | None = None
    skills: dict[str, dict[str, str]] | None = None
    problems: list[str] = []


def digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def skills_problem(skills: dict[str, dict[str, str]]) -> str | None:
    if len(skills) > work.MAX_SKILLS:
        return f"there are more than {work.MAX_SKILLS}"
    if any(len(files) > work.MAX_SKILL_FILES for files in skills.values()):
        return f"one has more than {work.MAX_SKILL_FILES} files"
    if len(json.dumps(skills, ensure_ascii=False).encode()) > work.MAX_SKILLS_BYTES:
        return f"together they are over {work.MAX_SKILLS_BYTES:,} bytes"
    return None


def keep(found: Found, entry: Entry) -> list[str]:
    """Put what has changed into the session's ending, and say what could not be kept."""
    problems = list(found.problems)
    if found.memory is not None and digest(found.memory) != entry.memory_digest:
        if len(found.memory) > work.MAX_MEMORY_CHARS:
            problems.append(
                f"memory was not saved: it is over {work.MAX_MEMORY_CHARS:,} characters"
            )
        else:
            entry.ending.memory = found.memory
    if found.skills is not None:
        skills = {}
        for name, files in found.skills.items():
            if re.fullmatch(work.SKILL_NAME, name):
                skills[name] = files
            else:
                problems.append(f"skill {name!r} was not saved: use a-z, 0-9, '.', '_' and '-'")
        if problem := skills_problem(skills):
            problems.append(f"skills were not saved: {problem}")
        elif digest(skills) != entry.skills_digest:
            entry.ending.skills = [work.Skill(name=name, files=skills[name]) for name in skills]
    return [problem[:300] for problem in problems[:MAX_PROBLEMS]]


async def at_desk(*arguments: str) -> str:
    command = [*account.module_command("agent_host.runners.desk"), *arguments]
    process = await account.spawn_as_employee(*command, stdin=DEVNULL, stdout=PIPE)
    async with asyncio.timeout(READ_TIMEOUT_S):
        return (await units.finish(process, b"", MAX_LISTING_BYTES)).output


async def collect(session_id: str) -> Found:
    try:
        return Found.model_validate_json(await at_desk("collect", session_id))
    except (OSError, ValidationError):
        return Found(problems=["memory and skills were not saved: ~/.agent could not be read"])
