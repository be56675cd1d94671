"""Work sessions on the link.

Either end may be killed at any instant, so:

- The controller's open session is desired state (`Duty`). A computer starts a session id at most
  once, and every id that it is given ends in a `SessionEnded`, if need be after a restart. That
  report may come twice; the controller heeds the first.
- A message is answered when a `SessionEnded` names it in `answered`, and at no other moment. Any
  other message still waits, even if a session had seen it.
- A model call is reported when the provider accepts it, with no cost, and again once the cost is
  known. The controller settles what stays open by its generation id. A call cut off before the
  provider's first word shows only in the key's own total, which the controller compares.
"""

from enum import StrEnum
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from core.link.messages import Call, Done, Message, Note, Report, Section

MAX_MEMORY_CHARS = 3_000
MAX_NOTE_CHARS = 4_000
MAX_SUMMARY_CHARS = 1_500
MAX_PLAN_STEPS = 30
MAX_REASONING_CHARS = 2_000
MAX_SKILLS = 100
MAX_SKILL_FILES = 50
# All of an employee's own skills together, so that they fit one frame however they are escaped.
MAX_SKILLS_BYTES = 500_000
# The computer sends the piece that passes this, so that the controller can tell, and no more.
MAX_OUTPUT_BYTES = 64 * 1024 * 1024
MAX_TOOL_SERVERS = 5
MAX_TOOLS_PER_SERVER = 30
MAX_SERVER_TOOLS = 40
SKILL_NAME = r"^[a-z0-9][a-z0-9._-]{0,63}$"


class Skill(BaseModel):
    name: str = Field(pattern=SKILL_NAME)
    files: dict[str, str]  # Text by relative path; SKILL.md is the entry.
    read_only: bool = False


class ChatMessage(BaseModel):
    id: str
    author: str
    text: str


class Conversation(BaseModel):
    summary: str = ""
    history: list[ChatMessage] = []  # Oldest first; the employee's replies among them.


class ToolServer(BaseModel):
    """An MCP server on the computer: a command that speaks on stdio, or a loopback address."""

    name: str
    command: list[str] = []
    url: str = ""
    env: dict[str, str] = {}
    tools: list[str] = []


class Models(BaseModel):
    api_key: str = Field(repr=False)  # Never written to disk, on either side of the link.
    base_url: str = "https://openrouter.ai/api/v1"
    main: str
    cheap: str  # For helpers, compaction and the closing self-review.
    providers: list[str]
    context_tokens: int = 128_000


class Limits(BaseModel):
    seconds: int
    steps: int  # All model calls together are capped at twice this.
    helpers: int = 2


class Session(BaseModel):
    id: str = Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")
    # None runs Hermes. A command reads the opening on stdin, and its stdout is the reply.
    command: list[str] | None = None
    limits: Limits
    models: Models
    instructions: str = ""
    brief: str = ""
    memory: str = ""
    skills: list[Skill] = []
    repositories: list[str] = []
    reasons: list[str] = []  # What woke it, other than messages: a paragraph each.
    news: list[str] = []  # Answers to its requests and the like: a paragraph each.
    messages: list[ChatMessage] = []  # Waiting at the start; the reply answers them.
    conversation: Conversation | None = None  # Set when the session is a chat.
    continues: str | None = None  # The earlier session whose record it carries on.
    # The computer itself knows terminal, files, skills, helpers, install, services, tool-servers.
    disabled_tool_groups: list[str] = []
    tool_servers: list[ToolServer] = []


class Duty(Section):
    """The session that should be running. `session` is read once; the rest may change under it."""

    session: Session | None = None  # Withdrawing it stops it, as `stop` does.
    inbox: list[ChatMessage] = []  # Every message for it since the start, in order.
    budget_usd: float = 0.0  # What it may spend in all, counted from its start.
    stop: bool = False
    disabled_tool_groups: list[str] = []  # As of now; holds outside sessions too.


class SessionStarted(Report):
    session_id: str


class SessionOutput(Report):
    """`stdout` and `stderr` are a command's exact bytes; `log` is lines on what an agent does."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    session_id: str
    stream: Literal["stdout", "stderr", "log"]
    data: bytes


class ModelSpend(Report):
    """Kept by `call_id`: one with a cost replaces one without, never the other way round."""

    session_id: str
    call_id: str
    model: str
    generation_id: str | None = None
    cost_usd: float | None = None
    prompt_tokens: int = 0
    completion_tokens: int = 0


class PlanStep(BaseModel):
    text: str
    status: str


class WorkingOn(Note):
    """Already paced, cut to size and held back for chats by the computer."""

    session_id: str
    plan: list[PlanStep] = []
    reasoning: str = ""


class Outcome(StrEnum):
    COMPLETED = "completed"  # For a command: it exited, with whatever status.
    OUT_OF_TIME = "out_of_time"
    OUT_OF_STEPS = "out_of_steps"
    OUT_OF_BUDGET = "out_of_budget"
    PROVIDER_OUTAGE = "provider_outage"
    STOPPED = "stopped"  # By the controller, or because the employee is no longer active.
    INTERRUPTED = "interrupted"  # The daemon or the computer went down.
    FAILED = "failed"  # The runner broke.


class SessionEnded(Report):
    """Sent once every process of the session is gone, after all of its output."""

    session_id: str
    outcome: Outcome
    detail: str = ""
    exit_status: int | None = None
    reply: str = ""  # Uncut, up to 20,000 characters.
    answered: list[str] = []  # Ids of the messages that `reply` answers.
    seen: list[str] = []  # Ids of all messages that reached the session, answered or not.
    model_calls: int = 0
    # None means unchanged. What the session opened with is the base for a merge.
    memory: str | None = None
    skills: list[Skill] | None = None  # All of its own skills.
    note: str | None = None
    summary: str | None = None


class ToolSpec(BaseModel):
    """`request_site` is also `employee request site`; required properties go by position."""

    name: str
    description: str
    input_schema: dict[str, Any]


class ToolList(Message):
    tools: list[ToolSpec]


class ListTools(Call[ToolList]):
    session_id: str | None  # None when the caller is outside the running session.


class ToolResult(Message):
    text: str
    is_error: bool = False


class CallTool(Call[ToolResult]):
    session_id: str | None
    name: str
    arguments: dict[str, Any]


class RunWatcher(Call[Done]):
    """Returns once the command has started; `WatcherRan` follows unless the daemon goes down."""

    run_id: str = Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")
    command: str  # For /bin/sh, as the employee.
    timeout_s: int = 60


class WatcherRan(Report):
    """It reports something by exiting 0 with output. Any other status is a failure."""

    run_id: str
    exit_status: int
    output: str
    errors: str


class AddToolServer(Call[Done]):
    """The computer has tried the server. The controller records and refuses it if there is a
    `problem`, a secret in its settings, one too many, or a person has turned it off."""

    server: ToolServer
    problem: str = ""


class RemoveToolServer(Call[Done]):
    name: str


class ToolServerList(Message):
    servers: list[ToolServer]


class ListToolServers(Call[ToolServerList]):
    pass
