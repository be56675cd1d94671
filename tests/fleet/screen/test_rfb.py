import contextlib
import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.errors import Refusal
from fleet.screen.rfb import WatchOnly

OPENING = b"RFB 003.008\n\x01\x01"


def fixed(kind, size):
    return st.binary(min_size=size - 1, max_size=size - 1).map(bytes([kind]).__add__)


payloads = st.binary(max_size=64)
looking = st.one_of(
    fixed(0, 20),
    fixed(3, 10),
    fixed(150, 10),
    payloads.map(lambda it: b"\x02\x00" + len(it).to_bytes(2) + it * 4),
    payloads.map(lambda it: b"\xf8" + bytes(7) + len(it).to_bytes(1) + it),
)
acting = st.one_of(
    fixed(4, 8),
    fixed(5, 6),
    fixed(255, 12),
    payloads.map(lambda it: b"\x06\0\0\0" + len(it).to_bytes(4) + it),
    payloads.map(lambda it: b"\x06\0\0\0" + (-len(it)).to_bytes(4, signed=True) + it),
)


@given(st.lists(looking | acting), st.lists(st.integers(0, 400)))
def test_exactly_the_looking_messages_pass_however_the_stream_is_cut(messages, cuts):
    stream, watcher = OPENING + b"".join(messages), WatchOnly()
    pieces = (stream[a:b] for a, b in itertools.pairwise([0, *sorted(cuts), None]))
    expected = [message for message in messages if message[0] not in (4, 5, 6, 255)]
    assert b"".join(map(watcher.feed, pieces)) == OPENING + b"".join(expected)


@given(st.binary())
def test_what_passes_would_pass_again(junk):
    with contextlib.suppress(Refusal):
        passed = WatchOnly().feed(OPENING + junk)
        assert WatchOnly().feed(passed) == passed


@pytest.mark.parametrize(
    ("stream", "reason"),
    [
        # With no security byte, an older handshake would shift every later message.
        (b"RFB 003.003\n", "RFB 3.8"),
        (b"RFB 003.008\n\x01\x00", "share the desktop"),
        (OPENING + b"\xfb", "type 251"),
        (OPENING + b"\x06\0\0\0\x7f\xff\xff\xff", "1 MiB"),
    ],
)
def test_anything_else_is_refused(stream, reason):
    with pytest.raises(Refusal, match=reason):
        WatchOnly().feed(stream)
