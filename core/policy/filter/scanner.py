"""One pass of RE2 finds candidates; each is then judged on a bounded stretch of text around it.

So the time is linear on any input, and a text of any length is read in constant memory.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice

import re2  # type: ignore[import-untyped]

from core.policy.filter import keys, names, numbers, settings
from core.policy.filter.hits import Hit, Kind

MAX_HITS = 100  # for one text: the first already refuses the act
BLOCK_BYTES = 1 << 20
CONTEXT_BYTES = 2048  # more than any rule looks behind or ahead

_KEY, _SETTING, _NUMBER, _IBAN = range(1, 5)
_TRIGGERS = (keys.TRIGGER, settings.TRIGGER, numbers.NUMBER_TRIGGER, numbers.IBAN_TRIGGER)
_options = re2.Options()
_options.encoding = re2.Options.Encoding.LATIN1
_CANDIDATE = re2.compile(b"|".join(b"(%s)" % trigger for trigger in _TRIGGERS), _options)

_CONTROLS = bytes([*range(9), 11, 12, *range(14, 27), *range(28, 32), 127])
# A colour code, or any other escape character, unless the next block may make it one.
_ESCAPE = re.compile(rb"\x1b(?:\[[0-9;]{0,20}m|(?!(?:\[[0-9;]{0,20})?[\x80-\xff]{0,3}\Z))")
_INVISIBLE = re2.compile(
    rb"[\p{Cf}\x{34F}\x{115F}\x{1160}\x{17B4}\x{17B5}\x{180B}-\x{180F}\x{2065}\x{3164}"
    rb"\x{FE00}-\x{FE0F}\x{FFA0}\x{E0000}-\x{E0FFF}]+|([\x{A0}\x{2000}-\x{200A}\x{202F}])"
)

Content = str | bytes | Iterable[bytes]


def scan(text: Content, place: str, *, code: bool = False) -> list[Hit]:
    """Read a text. `place` names it in the hits, as in "the reply"."""
    return _hits(text, place, bare_numbers=not code, bare_values=not code)


def scan_name(path: str) -> list[Hit]:
    """Judge a file by its name alone."""
    kind = names.sensitive_kind(_visible(_encoded(path)).decode(errors="replace"))
    in_name = [Hit(hit.kind, "a file's name") for hit in scan(path, "", code=True)]
    return in_name or ([Hit(kind, path)] if kind else [])


def scan_file(path: str, content: Content) -> list[Hit]:
    """Read a file's name and content. The name says whether it is prose, settings or code."""
    by_name = scan_name(path)
    place = path if all(hit.place == path for hit in by_name) else "a file with such a name"
    prose = names.is_prose(path)
    return by_name + _hits(
        content, place, bare_numbers=prose, bare_values=prose or names.is_settings(path)
    )


def scan_json(value: object, place: str) -> list[Hit]:
    """Read decoded JSON, such as a tool's arguments. A field's name is read with its value."""
    hits: list[Hit] = []
    waiting = [("", value)]
    while waiting and len(hits) < MAX_HITS:
        field, item = waiting.pop()
        if isinstance(item, dict):
            hits += scan("\n".join(map(str, item)), place)
            waiting += [(str(name)[-60:], inner) for name, inner in reversed(item.items())]
        elif isinstance(item, list | tuple):
            waiting += [(field, inner) for inner in reversed(item)]
        elif isinstance(item, str) and any(space in item for space in " \n"):
            hits += scan(f"{field}: {item}", place)
        elif isinstance(item, str):
            hits += scan(f'{field}: "{item}"', place)
        elif item is not None:
            hits += scan(f"{field}: {item}", place, code=True)
    return list(dict.fromkeys(Hit(hit.kind, place) for hit in hits))


def _hits(content: Content, place: str, *, bare_numbers: bool, bare_values: bool) -> list[Hit]:
    found = _find(_blocks(content), bare_numbers, bare_values)
    by_line: dict[int, list[Kind]] = {}
    for kind, line in islice(found, MAX_HITS):
        by_line.setdefault(line, []).append(kind)
    # `API_KEY=sk-…` is one finding, and the vendor's name is the more useful.
    return [
        Hit(kind, place, line)
        for line, kinds in by_line.items()
        for kind in dict.fromkeys([kind for kind in kinds if kind is not Kind.SETTING] or kinds)
    ]


def _encoded(text: str) -> bytes:
    return text.encode(errors="ignore")  # a lone surrogate is one more invisible character


def _blocks(content: Content) -> Iterable[bytes]:
    if isinstance(content, str):
        content = _encoded(content)
    if isinstance(content, bytes):
        return [content[at : at + BLOCK_BYTES] for at in range(0, len(content), BLOCK_BYTES)]
    return content


def _visible(text: bytes) -> bytes:
    """Without its zero bytes, UTF-16 reads as ASCII too. An unusual space becomes a plain one."""
    text = text.translate(None, _CONTROLS)
    if not text.isascii():
        text = _INVISIBLE.sub(lambda found: b" " if found[1] else b"", text)
    return _ESCAPE.sub(b"", text) if b"\x1b" in text else text


def _find(
    blocks: Iterable[bytes], bare_numbers: bool, bare_values: bool
) -> Iterator[tuple[Kind, int]]:
    text, judged, line = b"", 0, 1  # `line` is the line that `judged` is in
    for block in chain(blocks, [None]):
        if block is None:
            limit = len(text)
        else:
            # The last bytes are cleaned again: a block may end inside a character or a code.
            text = text[:-32] + _visible(text[-32:] + block)
            limit = len(text) - CONTEXT_BYTES
        if limit <= judged:
            continue
        for candidate in _CANDIDATE.finditer(text, judged):
            start = candidate.start()
            if start >= limit:
                break
            if kind := _judge(candidate.lastindex, text, start, bare_numbers, bare_values):
                line += text.count(b"\n", judged, start)
                judged = start
                yield kind, line
        if block is not None:
            line += text.count(b"\n", judged, limit)
            judged = min(limit, CONTEXT_BYTES)
            text = text[limit - judged :]


def _judge(
    trigger: int, text: bytes, start: int, bare_numbers: bool, bare_values: bool
) -> Kind | None:
    if trigger == _KEY:
        return keys.key_at(text, start)
    if trigger == _SETTING:
        return settings.setting_at(text, start, code=not bare_values)
    if trigger == _NUMBER:
        return numbers.number_at(text, start, code=not bare_numbers)
    return numbers.iban_at(text, start)
