"""The link's wire format: one JSON object in each WebSocket message.

The controller opens with a challenge, the machine signs it, and the controller welcomes it.
After that either end sends at will.
"""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, TypeAdapter

from core.errors import Refusal
from core.link.messages import MAX_FRAME_BYTES, Message

LINK_PATH = "/link"
# An end that hears nothing for this many heartbeats gives the connection up.
MISSED_BEATS = 3

Body = dict[str, Any]
ShortText = Annotated[str, Field(max_length=200)]
# PostgreSQL refuses a zero byte, and with it the other machines' hellos in the same query.
Label = Annotated[ShortText, Field(pattern=r"^[^\x00]*$")]


class Challenge(BaseModel):
    nonce: str


class Hello(BaseModel):
    machine_id: Label
    public_key: ShortText
    signature: ShortText
    enrolment_token: ShortText
    ssh_host_key: ShortText
    version: Label


class Welcome(BaseModel):
    ticket: str
    heartbeat_s: float


def signed_text(nonce: str, machine_id: str) -> bytes:
    return f"vezoft-fleet link\n{machine_id}\n{nonce}".encode()


class Beat(BaseModel):
    type: Literal["beat"] = "beat"
    # In the controller's reply: should it go away, retries are to be spread over this long.
    spread_s: float = 0


class State(BaseModel):
    type: Literal["state"] = "state"
    number: int
    sections: dict[str, Body]


class Applied(BaseModel):
    type: Literal["applied"] = "applied"
    number: int


class Filed(BaseModel):
    type: Literal["filed"] = "filed"
    sequence: int = Field(ge=1, lt=2**63)
    name: ShortText
    body: Body


class Taken(BaseModel):
    type: Literal["taken"] = "taken"
    sequence: int


class Remark(BaseModel):
    type: Literal["remark"] = "remark"
    name: ShortText
    body: Body


class Question(BaseModel):
    type: Literal["question"] = "question"
    id: int
    name: ShortText
    body: Body


class Answer(BaseModel):
    type: Literal["answer"] = "answer"
    id: int
    body: Body = {}
    refusal: str | None = None


Frame = Beat | State | Applied | Filed | Taken | Remark | Question | Answer
FRAMES: TypeAdapter[Frame] = TypeAdapter(Annotated[Frame, Field(discriminator="type")])


def name_of(message: Message) -> str:
    return type(message).__name__


def body_of(message: Message) -> Body:
    return message.model_dump(mode="json")


def encode(frame: Frame) -> str:
    text = frame.model_dump_json()
    if len(text.encode()) > MAX_FRAME_BYTES:
        raise Refusal(f"a message on the link may hold at most {MAX_FRAME_BYTES >> 20} MiB")
    return text
