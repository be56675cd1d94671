"""What the controller asks of a move's helper and of its new computer.

A transfer's call may be repeated at will: the first starts the work, and each says how it stands.
"""

from pydantic import Field

from core.link.messages import Call, Done, Message

COPY_PATH = "/machine/copies/{move_id}"
MAX_LISTED = 1000
MAX_LISTED_CHARACTERS = 250
# The envelope holds the copy's key and the employee's declared packages and services. It is
# sealed to the new computer's identity, so the controller only passes it on.
MAX_ENVELOPE_CHARACTERS = 2 * 1024 * 1024
# How long a machine holds a call, hoping to answer that it has finished.
HOLD_S = 5.0


class LeftBehind(Message):
    path: str = Field(max_length=MAX_LISTED_CHARACTERS)
    reason: str = Field(max_length=40)


class Transfer(Message):
    finished: bool
    too_large: bool = False
    # From the helper, once it has finished.
    envelope: str = Field(default="", max_length=MAX_ENVELOPE_CHARACTERS)
    left_behind: list[LeftBehind] = Field(default=[], max_length=MAX_LISTED)
    left_behind_count: int = 0


class SendFolder(Call[Transfer]):
    move_id: str
    recipient: str  # The new computer's public key, in hexadecimal.
    limit_bytes: int


class ReceiveFolder(Call[Transfer]):
    move_id: str
    envelope: str


class CheckHealth(Call[Done]):
    """Refused, with the reason, unless the employee could work on this computer."""


class FlushDisk(Call[Done]):
    """Comes before the snapshot of a running computer."""
