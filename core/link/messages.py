"""The kinds of message that travel on the link.

A message goes by its class name. Unknown messages and fields are passed over, so that the two
ends may be one release apart; a new field therefore needs a default.
"""

from typing import Generic, TypeVar

from pydantic import BaseModel

MAX_FRAME_BYTES = 4 * 1024 * 1024


class Message(BaseModel):
    pass


class Section(Message):
    """One part of a machine's desired state. Sent whole on connecting and whenever it changes."""


class Report(Message):
    """A fact from a machine. It waits on the machine's disk, and is handled once, in order."""


class Note(Message):
    """A passing remark from a machine, lost if the link is down."""


class Done(Message):
    """The reply to a call that has nothing to return."""


ReplyT = TypeVar("ReplyT", bound=Message)


class Call(Message, Generic[ReplyT]):
    """A question in either direction: `class Ask(Call[Answer])`. It fails if the link is down."""


def reply_type(call: Call[ReplyT]) -> type[ReplyT]:
    for base in type(call).__mro__:
        if issubclass(base, Call) and (arguments := base.__pydantic_generic_metadata__["args"]):
            found: type[ReplyT] = arguments[0]
            return found
    raise TypeError(f"{type(call).__name__} does not name its reply")
