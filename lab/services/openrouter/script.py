"""The scripted model: which turn answers a request."""

import json
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

LAST_RESULT = "{last_result}"
FIRST_TASK = (
    'mkdir -p ~/workspace && echo "Written by $(whoami) on $(hostname)" > ~/workspace/hello.txt'
    " && cat ~/workspace/hello.txt"
)


class ToolCall(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: str  # `get_task` also finds an offered `mcp__workspace__get_task`.
    arguments: dict[str, Any] = {}


class Turn(BaseModel):
    """One answer of the model."""

    model_config = ConfigDict(extra="forbid")

    text: str = ""  # LAST_RESULT stands for the newest tool result.
    reasoning: str = ""
    calls: list[ToolCall] = []
    cost: float | None = Field(None, ge=0)  # In dollars; otherwise reckoned from the tokens.
    hold: str | None = None  # Once accepted, the call waits until this name is released.
    pause_s: float = Field(0, ge=0, le=600)  # Before each chunk, or before an unstreamed reply.
    error: int | None = Field(None, ge=400, le=599)  # An HTTP error; nothing is billed.
    breaks: bool = False  # The provider fails after the text, under status 200.
    omit_cost: bool = False  # The reply does not say what it cost.


class Script(BaseModel):
    """Each matching request takes the next turn. The newest script that matches is used."""

    model_config = ConfigDict(extra="forbid")

    turns: list[Turn] = Field(min_length=1)
    when: str = ""  # Text that some message of the request must hold.
    model: str | None = None
    forever: bool = False  # The last turn is repeated.


class ChatMessage(BaseModel):
    role: str
    content: str | list[dict[str, Any]] | None = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "\n".join(str(part.get("text", "")) for part in self.content)
        return self.content or ""


class OfferedFunction(BaseModel):
    name: str


class OfferedTool(BaseModel):
    function: OfferedFunction | None = None


class Route(BaseModel):
    only: list[str] | None = None
    order: list[str] | None = None


class ChatRequest(BaseModel):
    model: str
    messages: list[ChatMessage] = Field(min_length=1)
    tools: list[OfferedTool] | None = None
    provider: Route | None = None
    stream: bool | None = False

    @property
    def tool_names(self) -> list[str]:
        return [tool.function.name for tool in self.tools or [] if tool.function]

    def last(self, role: str) -> str:
        return next((each.text for each in reversed(self.messages) if each.role == role), "")


class ScriptedModel:
    def __init__(self) -> None:
        self.scripts: list[Script] = []

    def add(self, script: Script) -> None:
        self.scripts.insert(0, script.model_copy(deep=True))

    def play(self, *turns: Turn | str, **options: Any) -> None:
        """Add a script. A string is a turn that only says that."""
        listed = [Turn(text=turn) if isinstance(turn, str) else turn for turn in turns]
        self.add(Script(turns=listed, **options))

    def answer(self, request: ChatRequest) -> Turn:
        turn = self._next_turn(request) or improvise(request)
        calls = [
            ToolCall(name=_offered_name(call.name, request), arguments=call.arguments)
            for call in turn.calls
        ]
        text = turn.text.replace(LAST_RESULT, _output_of(request.last("tool")))
        return turn.model_copy(update={"calls": calls, "text": text})

    def _next_turn(self, request: ChatRequest) -> Turn | None:
        for index, script in enumerate(self.scripts):
            said = any(script.when in message.text for message in request.messages)
            if not said or script.model not in (None, request.model):
                continue
            if len(script.turns) > 1:
                return script.turns.pop(0)
            if not script.forever:
                del self.scripts[index]
            return script.turns[0]
        return None


def improvise(request: ChatRequest) -> Turn:
    """With no script, an agent that has a terminal writes a file and says what it wrote."""
    if request.messages[-1].role == "tool":
        return Turn(text=f"Done. The last step gave: {LAST_RESULT}")
    if "terminal" in request.tool_names:
        call = ToolCall(name="terminal", arguments={"command": FIRST_TASK})
        return Turn(reasoning="I will leave a note in the work folder.", calls=[call])
    return Turn(text="This is the lab's scripted model. It has no script for this request.")


def _offered_name(name: str, request: ChatRequest) -> str:
    offered = request.tool_names
    prefixed = (each for each in offered if each.endswith(f"__{name}"))
    return name if name in offered else next(prefixed, name)


def _output_of(result: str) -> str:
    """Hermes wraps a command's output in JSON, and may append text after it."""
    try:
        return str(json.JSONDecoder().raw_decode(result)[0]["output"]).strip()
    except (ValueError, TypeError, KeyError):
        return result
