"""What a runner is told at the start of a session. It holds no key."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from agent_host import account, address
from agent_host.screen import desktop
from core.link.machine import Assignment
from core.link.work import MAX_MEMORY_CHARS, ChatMessage, Session

GIVEN_SKILLS = Path("/run/fleet-skills")

GUIDE = """\
You work alone on a Debian computer, as an ordinary user. Keep your work in ~/workspace.
Your final message is your reply. When this session ends, so does every process that you started; \
declare a service for what must keep running.
The `employee` command offers the same tools as the MCP server of that name; run it for a list. \
Before you finish, leave a closing note with its `note` tool."""
SUMMARY_GUIDE = """\
Only the latest messages are shown to you. Keep what matters of the rest with the `summary` tool."""


def said(message: ChatMessage) -> str:
    return f"{message.author}: {message.text}"


def arrival(message: ChatMessage) -> str:
    return f"Message {message.id} from {said(message)}"


def section(title: str, paragraphs: Iterable[str]) -> str:
    body = "\n\n".join(filter(None, paragraphs))
    return f"## {title}\n\n{body}" if body else ""


def context(session: Session) -> str:
    """What holds throughout the session. Hermes adds the memory and the skills by itself."""
    sections = [
        section("Your role", [session.instructions]),
        section("Your computer", [GUIDE]),
        section("The company", [session.brief]),
        section("Your repositories", session.repositories),
    ]
    if session.command:
        sections.append(section("Your memory", [session.memory]))
        sections.append(section("Your skills", (skill.name for skill in session.skills)))
    if chat := session.conversation:
        earlier = [SUMMARY_GUIDE, chat.summary, *map(said, chat.history)]
        sections.append(section("The conversation so far", earlier))
    return "\n\n".join(filter(None, sections))


def prompt(session: Session) -> str:
    sections = [
        section("News", session.news),
        section("What woke you", session.reasons),
        section("Messages to answer", map(said, session.messages)),
    ]
    return "\n\n".join(filter(None, sections)) or "Carry on with your work."


def skill_files(session: Session, *, read_only: bool) -> dict[str, dict[str, str]]:
    return {skill.name: skill.files for skill in session.skills if skill.read_only == read_only}


def opening(session: Session, assignment: Assignment) -> dict[str, Any]:
    disabled = set(session.disabled_tool_groups)
    if session.limits.helpers == 0:
        disabled.add("helpers")
    servers = [] if "tool-servers" in disabled else session.tool_servers
    if not desktop.is_installed():
        disabled.add(desktop.TOOL_GROUP)
    if desktop.TOOL_GROUP not in disabled:
        servers = [*servers, desktop.BROWSER]
    identity = f"You are {assignment.name}, an AI employee ({assignment.role})"
    identity += f" of {assignment.customer}."
    return {
        "id": session.id,
        "command": session.command,
        "agent": account.hermes_command("hermes"),
        "continues": session.continues,
        "identity": identity,
        "context": f"{identity}\n\n{context(session)}" if session.command else context(session),
        "prompt": prompt(session),
        "memory": session.memory,
        "memory_chars": MAX_MEMORY_CHARS,
        "skills": skill_files(session, read_only=False),
        "given_skills": str(GIVEN_SKILLS),
        "models_url": f"{address.URL}/v1",
        "model": session.models.main,
        "cheap_model": session.models.cheap,
        "context_tokens": session.models.context_tokens,
        "steps": session.limits.steps,
        "helpers": session.limits.helpers,
        "tools_url": f"{address.URL}/mcp",
        "tool_servers": [server.model_dump() for server in servers if server.tools],
        "disabled": sorted(disabled),
    }
