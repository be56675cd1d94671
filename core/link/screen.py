"""What the controller and a computer agree on about its desktop."""

from pydantic import Field

from core.link.messages import Call, Message

VNC_PORT = 5900
# A computer PUTs each recording here, as MP4. Sending one again changes nothing.
RECORDING_PATH = "/recordings/{session_id}"
MAX_RECORDING_BYTES = 1 << 30
TAKE_OVER_TAIL_S = 10


class TakeOverRecording(Message):
    id: str = Field(pattern=r"^tak_[0-9a-f]{12}$")


class RecordTakeOver(Call[TakeOverRecording]):
    """Record the desktop until `TAKE_OVER_TAIL_S` pass without another of these calls."""
