"""One pass of RE2 finds candidates; each is then judged on a bounded stretch of text around it.

So the time is linear on any input, and a text of any length is read in constant memory.
"""

import codecs
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice

import re2  # type: ignore[import-untyped]

from core.policy.filter import keys, names, numbers, settings
from core.policy.filter.hits import Hit, Kind
from core.policy.filter.invisible import without_invisible

MAX_HITS = 100  # for one text: the first already refuses the act
BLOCK_BYTES = 1 << 20
CONTEXT_BYTES = 2048  # more than any rule looks behind or ahead

_TRIGGERS = (keys.TRIGGER, settings.TRIGGER, numbers.NUMBER_TRIGGER, numbers.IBAN_TRIGGER)
_options = re2.Options()
_options.encoding = re2.Options.Encoding.LATIN1
# Without groups, which would send each candidate through RE2's slower engine.
_CANDIDATE = re2.compile(b"|".join(_TRIGGERS), _options)
_WIDE_LETTERS = re.compile(rb"(?:[\x10-\x4f]\x04|\xa0\0)+")  # Cyrillic, and the hard space

Content = str | bytes | Iterable[bytes]


def scan(text: Content, place: str, *, code: bool = False) -> list[Hit]:
    """Read a text. `place` names it in the hits, as in "the reply"."""
    return _hits(text, place, bare_numbers=not code, bare_values=not code)


def scan_name(path: str) -> list[Hit]:
    """Judge a file by its name alone."""
    kind = names.sensitive_kind(without_invisible(_encoded(path)).decode(errors="replace"))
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
    prose, code = _json_lines(value)
    hits = scan("\n".join(prose), place) + scan("\n".join(code), place, code=True)
    return list(dict.fromkeys(Hit(hit.kind, place) for hit in hits))


def _json_lines(value: object) -> tuple[list[str], list[str]]:
    """Its strings, to be read as prose, and its numbers, to be read as code."""
    prose: list[str] = []
    code: list[str] = []
    waiting = [("", value)]
    while waiting:
        field, item = waiting.pop()
        if isinstance(item, dict):
            prose += map(str, item)
            waiting += [(_label(name), inner) for name, inner in reversed(item.items())]
        elif isinstance(item, list | tuple):
            waiting += [(field, inner) for inner in reversed(item)]
        elif len(text := str(item)) < settings.MIN_VALUE_CHARS:
            continue
        elif not isinstance(item, str):
            code.append(f"{field}: {text}")
        elif " " in text or "\n" in text:
            prose.append(f"{field}: {text}")
        else:
            prose.append(f'{field}: "{text}"')
    return prose, code


def _label(name: object) -> str:
    """It stands before each item of a list, so it must not bring candidates of its own."""
    return re.sub(r"[\d=:]", "_", str(name)[-60:])


def _hits(content: Content, place: str, *, bare_numbers: bool, bare_values: bool) -> list[Hit]:
    found = _find(_with_cyrillic(iter(_blocks(content))), bare_numbers, bare_values)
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


def _with_cyrillic(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Windows' UTF-16. Decoding all of it would hide plain text that was appended later."""
    first = next(blocks, b"")
    for block in chain([first], blocks):
        if first.startswith(codecs.BOM_UTF16_LE):
            block = _WIDE_LETTERS.sub(lambda found: found[0].decode("utf-16-le").encode(), block)
        yield block


def _find(
    blocks: Iterable[bytes], bare_numbers: bool, bare_values: bool
) -> Iterator[tuple[Kind, int]]:
    text, judged, line = b"", 0, 1  # `line` is the line that `judged` is in
    for block in chain(blocks, [None]):
        if block is None:
            limit = len(text)
        else:
            # The last bytes are cleaned again: a block may end inside a character or a code.
            text = text[:-32] + without_invisible(text[-32:] + block)
            limit = len(text) - CONTEXT_BYTES
        if limit <= judged:
            continue
        for candidate in _CANDIDATE.finditer(text, judged):
            start = candidate.start()
            if start >= limit:
                break
            if kind := _judge(text, start, bare_numbers, bare_values):
                line += text.count(b"\n", judged, start)
                judged = start
                yield kind, line
        if block is not None:
            line += text.count(b"\n", judged, limit)
            judged = min(limit, CONTEXT_BYTES)
            text = text[limit - judged :]


def _judge(text: bytes, start: int, bare_numbers: bool, bare_values: bool) -> Kind | None:
    if text[start : start + 1].isdigit():
        return numbers.number_at(text, start, code=not bare_numbers)
    return (
        keys.key_at(text, start)
        or settings.setting_at(text, start, code=not bare_values)
        or numbers.iban_at(text, start)
    )
