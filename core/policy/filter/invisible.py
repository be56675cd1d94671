"""Characters that draw nothing, and could split a secret or hide text from a reader."""

import re

import re2  # type: ignore[import-untyped]

# The last two are in no UTF-8 text. They are UTF-16's byte-order mark.
_CONTROLS = bytes([*range(9), 11, 12, *range(14, 27), *range(28, 32), 127, 0xFE, 0xFF])
# A colour code, or any other escape character, unless the next block may make it one.
_ESCAPE = re.compile(rb"\x1b(?:\[[0-9;]{0,20}m|(?!(?:\[[0-9;]{0,20})?[\x80-\xff]{0,3}\Z))")
_INVISIBLE = re2.compile(
    rb"[\p{Cf}\x{34F}\x{115F}\x{1160}\x{17B4}\x{17B5}\x{180B}-\x{180F}\x{2065}\x{3164}"
    rb"\x{FE00}-\x{FE0F}\x{FFA0}\x{E0000}-\x{E0FFF}]+|([\x{A0}\x{2000}-\x{200A}\x{202F}])"
)


def without_invisible(text: bytes) -> bytes:
    """Without its zero bytes, UTF-16 reads as ASCII too. An unusual space becomes a plain one."""
    text = text.translate(None, _CONTROLS)
    if not text.isascii():
        text = _INVISIBLE.sub(lambda found: b" " if found[1] else b"", text)
    return _ESCAPE.sub(b"", text) if b"\x1b" in text else text


def spelt_out(text: str) -> str:
    """With an escape for all that a reader would not see, or that would move the text around."""
    hidden = (
        letter
        for letter in set(text) - {"\n", "\t"}
        if not letter.isprintable() or _INVISIBLE.match(letter.encode())
    )
    return text.translate({ord(letter): ascii(letter)[1:-1] for letter in hidden})
