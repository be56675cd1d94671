"""What `fleet exec` and the controller say over a WebSocket.

The client opens with a `Start` as text. Then every message is binary: a channel byte and its data.
"""

from enum import IntEnum
from typing import NotRequired

from typing_extensions import TypedDict

CHUNK_BYTES = 256 * 1024


class Channel(IntEnum):
    # Empty data is the end of the input.
    INPUT = 0
    OUTPUT = 1
    ERRORS = 2
    # The exit status, in decimal. The last message.
    EXIT = 3
    # Why the command could not be run, or was cut off. The last message.
    REFUSAL = 4
    # `COLUMNS ROWS`.
    RESIZE = 5

    def carrying(self, data: bytes) -> bytes:
        return bytes([self]) + data


class Start(TypedDict):
    # Empty for a login shell.
    command: list[str]
    terminal: NotRequired[str]
    size: NotRequired[tuple[int, int]]
