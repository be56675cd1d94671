"""The socket between the launcher and a release that it started.

The launcher is part of the image and outlives many releases, so these words keep their meaning
for ever. Each packet is a JSON object. One with an `id` is a question, and gets one ANSWER.
"""

import json
import socket
from enum import StrEnum
from typing import Any

HANDOVER_VARIABLE = "FLEET_LAUNCHER"
MAX_PACKET_BYTES = 64 * 1024


class Word(StrEnum):
    ANSWER = "answer"
    # From a release.
    KEEP_LISTENER = "keep-listener"
    TAKE_OVER = "take-over"
    BEAT = "beat"
    LAST_WORDS = "last-words"
    RELOAD_PREDECESSORS = "reload-predecessors"
    DESCRIBE = "describe"
    LINKED = "linked"
    PREPARE = "prepare"
    DISCARD = "discard"
    SWITCH = "switch"
    COMMIT = "commit"
    ROLL_BACK = "roll-back"
    # From the launcher.
    RETIRE = "retire"
    RELOAD = "reload"


def encode(word: Word, **fields: object) -> bytes:
    return json.dumps({"word": word, **fields}).encode()


def receive(channel: socket.socket) -> tuple[dict[str, Any], list[int]]:
    """The next packet and the descriptors that came with it; EOFError when the peer is gone."""
    try:
        packet, descriptors, _, _ = socket.recv_fds(channel, MAX_PACKET_BYTES, 1)
    except ConnectionError as error:
        raise EOFError from error
    if not packet:
        raise EOFError
    return json.loads(packet), descriptors
