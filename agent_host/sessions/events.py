"""What a runner may say. It runs as the employee, so every field is bounded."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from core.link.work import PlanStep

MAX_LINE_BYTES = 2 * 1024 * 1024
MAX_REPLY_CHARS = 20_000


class Ready(BaseModel):
    """From now on the runner takes messages."""

    type: Literal["ready"]


class Acted(BaseModel):
    type: Literal["acted"]
    tool: str = Field(default="", max_length=200)


class Output(BaseModel):
    model_config = ConfigDict(val_json_bytes="base64")

    type: Literal["output"]
    stream: Literal["stdout", "stderr"]
    data: bytes


class Reasoning(BaseModel):
    type: Literal["reasoning"]
    text: str


class Plan(BaseModel):
    type: Literal["plan"]
    steps: list[PlanStep]


class Result(BaseModel):
    """An agent's last word."""

    type: Literal["result"]
    state: Literal["completed", "out_of_steps", "failed"]
    text: str = Field(max_length=MAX_REPLY_CHARS)
    taken: list[str] = []


class Exited(BaseModel):
    """A command's last word."""

    type: Literal["exited"]
    status: int = Field(ge=0, le=255)


Event = Ready | Acted | Output | Reasoning | Plan | Result | Exited
EVENTS: TypeAdapter[Event] = TypeAdapter(Annotated[Event, Field(discriminator="type")])
