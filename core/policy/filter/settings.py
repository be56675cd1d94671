"""A settings line that gives a secret's name and its value."""

import re

import re2  # type: ignore[import-untyped]

from core.policy.filter.hits import Kind
from core.policy.filter.keys import EXAMPLE

MIN_VALUE_CHARS = 6

_NAME_ENDS = (
    rb"(?i:pass(?:word|wd|phrase)|[_.-]pass|[_.-]pwd|secret|token|secret_key_base"
    rb"|(?:api|secret|access|private|signing|encryption|master|auth|account)[_.-]?key)"
)
TRIGGER = _NAME_ENDS + rb"""\\?["']?[ \t]{0,20}(?:=>|:=|[:=])[ \t]{0,20}"""

_ASSIGNMENT = re.compile(
    rb"(?P<name>" + _NAME_ENDS + rb""")\\?["']?(?P<sign>[ \t]*(?:=>|:=|[:=])[ \t]*)"""
    rb"""(?:\\?(?P<quote>["'])(?P<quoted>[^\s"'\\]{6,400})\\?(?P=quote)"""
    rb"""|(?P<bare>[^\s"'`\\,;]{6,400}+)(?![,\\]))"""
)
_LINE_OF_VARIABLE = re.compile(rb"(?:\A|[\r\n])[ \t]*(?:export |ENV |- )?[A-Z0-9_]*\Z")
_NOT_SECRET_NAME = re.compile(
    rb"(?i)(?:next|page|prev|continuation|pagination|sync|client|request|idempotency|cancel|change"
    rb"|input|output|action|lock|task|csrf|xsrf|public|publishable|publickey)[_-]?token\Z"
    rb"|(?:example|fake|dummy|mock|sample)[\w.-]*\Z"
    rb"|(?:[?&]|&amp;)token\Z"  # in the address of a badge or a shared link
)
_REFERENCES = (
    # A template, a variable or a path.
    rb"^[$%@!*&~/.<\[({#=:](?:[A-Za-z_/{(.][\w./:-]*$|[{(])|\$[{(]|\{\{|\{\w*\}|%[s(]",
    rb"^<.*>$|^\[.*\]$|^%\w+%$|^\$env:|^ENC[\[(]",
    # Kept in a store or a file.
    rb"^[a-z][a-z0-9+]*://|^(?:arn|vault|env|file|ref|secret|ssm|kms|keyring):",
    rb"^(?:projects|secrets?)/|\.(?:pem|key|json|txt|env)$",
    # A call or a look-up.
    rb"^[A-Za-z_][\w.:]*[(\[<].*[)\]>(]$|^[A-Za-z_][\w.]*[(\[]$",
    rb"^[A-Za-z_]{1,20}(?:\.[A-Za-z_]{1,30}\d{0,3})+$",
    # The name of another variable, or of a header.
    rb"^[A-Z][A-Z0-9]{0,11}(?:_[A-Z0-9]{1,12})+$|^[Xx](?:-[A-Za-z]+\d?)+$",
)
_PLACEHOLDER = (
    rb"(?i:example|change.?(?:me|this|it)|placeholder|redacted|dummy|sample|replace|insert|fake"
    rb"|^your|^test|^my[_-]|here$|x{4}|\*{3}|\.{3}|123456|abcdef|abc123|foobar"
    rb"|^(?:pass(?:word)?|secret|token|string|required|optional|undefined|postgres|disabled)$)"
)
# In RE2, as values can overlap: `token=token=…` has one of 400 bytes at every sixth byte.
_STAND_IN = re2.compile(b"|".join([*_REFERENCES, _PLACEHOLDER, EXAMPLE]))
_WORDS = re2.compile(rb"(?:[A-Z]?[a-z]{2,}\d{0,3}|[A-Z]{2,}|[_.:/-]|v\d)+")
_DIGIT, _LETTER = re.compile(rb"\d"), re.compile(rb"[A-Za-z]")
_CASE_CHANGES = re2.compile(rb"(?:[a-z][A-Z].*){3}")


def setting_at(text: bytes, start: int, *, code: bool) -> Kind | None:
    found = _ASSIGNMENT.match(text, start)
    if not found:
        return None
    value, name = found["quoted"] or found["bare"], found["name"]
    before = text[max(0, start - 60) : start]
    is_variable = name.isupper() and found["sign"] == b"=" and _LINE_OF_VARIABLE.search(before)
    if code and found["bare"] and not is_variable:
        return None  # an expression
    if not value.isascii() or _STAND_IN.search(value):
        return None
    password = b"pass" in name.lower()
    secret = _LETTER.search(value) if is_variable else _looks_secret(value, password=password)
    return Kind.SETTING if secret and not _NOT_SECRET_NAME.search(before[-30:] + name) else None


def _looks_secret(value: bytes, *, password: bool) -> bool:
    """People choose passwords, so a word and a digit is one. Machines make long tokens."""
    mixed = bool(_DIGIT.search(value) and _LETTER.search(value))
    if password and mixed:
        return len(value) >= 7
    if len(value) < 12 or _WORDS.fullmatch(value):
        return False
    return mixed or _CASE_CHANGES.search(value) is not None
