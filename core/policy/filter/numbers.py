"""EGNs, card numbers and IBANs: a checksum, and then the words around the number."""

import re
from functools import cache
from itertools import accumulate

from stdnum import iban, luhn, numdb
from stdnum.bg import egn

from core.policy.filter.hits import Kind

_EGN = rb"\d\d(?:[024][1-9]|[135][0-2])(?:0[1-9]|[12]\d|3[01])\d{4}"  # the month tells the century
NUMBER_TRIGGER = rb"\b(?:%s|[2-6]\d{12,18}|[2-6]\d{3}[ -]\d{4}(?:\d\d)?[ -]\d{4,5})\b" % _EGN
IBAN_TRIGGER = rb"\b[A-Za-z]{2}\d\d(?:[A-Za-z0-9]{11,30}\b| [A-Za-z0-9]{4} \w{4} )"

NEARBY_BYTES = 48
LINE_BYTES = 200

_NUMBER = re.compile(
    rb"\d{10,19}\b|\d{4}([ -])(?:\d{4}\1\d{4}\1\d{4}|\d{6}\1\d{4,5})\b(?!\1\d{4}\b)"
)
_ISSUED_CARD = re.compile(
    r"4\d{15}(?:\d{3})?|4\d{12}|5[1-5]\d{14}|2(?:22[1-9]|2[3-9]\d|[3-6]\d\d|7[01]\d|720)\d{12}"
    r"|3[47]\d{13}|3(?:0[0-5]|[68]\d)\d{11}|35(?:2[89]|[3-8]\d)\d{12}"
    r"|6(?:011|4[4-9]\d|[25]\d\d|7(?:59|6[1-3]))\d{12}"
)
_STRIPE_EXAMPLE_CARD = "42" * 8

_LABELS = {
    Kind.EGN: re.compile(
        r"(?i:(?<![a-z])egn|егн|birth|(?<![a-z])dob|ражда|(?:personal|national|civil).?(?:id|n))"
        r"|Egn|EGN"
    ),
    Kind.CARD: re.compile(
        r"(?i:(?<![a-z])(?:credit|debit|master)?card|карт|(?<![a-z])(?:visa|amex|pan|ccn?)(?![a-z]))"
        r"|Card"
    ),
}
_TIME_FIELD = re.compile(
    r"(?:(?i:time|stamp|date|epoch|expir|created|updated|modified|deadline|since|until)\w{0,12}"
    r"|(?<![A-Za-z])(?i:ts|exp|iat|nbf|ms|ns)|_(?i:at)|[a-z]At)(?: at| on)?[\s\"'\]:=>(,]{0,12}\Z"
)
_FIELD_NAME = re.compile(r"\w*(?: \w+){0,2}\W*\Z")
# A decimal's digits, a telephone number, or one group of something longer.
_PART_BEFORE = re.compile(rb"(?:[\d\s(=,\[-]\.|\A\.|\+|\s\d{1,3},|\b\d{4}[ -]|[0-9a-f]{4}-)\Z")
# A spreadsheet's `.0` does not make a decimal.
_PART_AFTER = re.compile(rb"\.(?!0\b)\d|,\d{1,2} |--?[0-9a-f]{4}")
_IBAN = re.compile(rb"[A-Za-z]{2}\d\d(?:\w{11,30}\b|(?: \w{4}\b){2,7}(?: \w{1,3}\b)?)")


def number_at(text: bytes, start: int, *, code: bool) -> Kind | None:
    found = _NUMBER.match(text, start)
    if not found:
        return None
    digits = found[0].translate(None, b" -").decode()
    kind = _checked_kind(digits)
    if kind is None:
        return None
    before = text[max(0, start - LINE_BYTES) : start].rpartition(b"\n")[2]
    after = text[found.end() : found.end() + LINE_BYTES].partition(b"\n")[0]
    if _PART_BEFORE.search(before[-6:]) or _PART_AFTER.match(after):
        return None
    lead = before[-NEARBY_BYTES:].decode(errors="ignore")
    trail = after[: NEARBY_BYTES // 2].decode(errors="ignore")
    if not (_LABELS[kind].search(lead) or _LABELS[kind].search(trail)):
        quoted = _is_quoted(before, after)
        if (code and not quoted) or (kind is Kind.EGN and _reads_as_time(digits, quoted=quoted)):
            return None
    return None if _TIME_FIELD.search(lead) and not _names_birth(lead) else kind


def iban_at(text: bytes, start: int) -> Kind | None:
    found = _IBAN.match(text, start)
    if not found:
        return None
    groups = found[0].decode().split()
    length = _iban_length(groups[0][:2].upper())
    # The words that follow may look like further groups.
    candidate = next((each for each in accumulate(groups) if len(each) == length), "")
    one_case = candidate.isupper() or candidate.islower()
    return Kind.IBAN if one_case and iban.is_valid(candidate, check_country=False) else None


@cache
def _iban_length(country: str) -> int:
    """The registry gives an account's form as in `4!a4!n2!n8!c`."""
    form = numdb.get("iban").info(country)[0][1].get("bban", "")
    return 4 + sum(map(int, re.findall(r"\d+", form)))


def _checked_kind(digits: str) -> Kind | None:
    if len(digits) == 10:
        checked = egn.calc_check_digit(digits[:9]) == digits[9]  # far quicker than all of it
        return Kind.EGN if checked and egn.is_valid(digits) else None
    if digits != _STRIPE_EXAMPLE_CARD and _ISSUED_CARD.fullmatch(digits) and luhn.is_valid(digits):
        return Kind.CARD
    return None


def _names_birth(lead: str) -> bool:
    field = _FIELD_NAME.search(lead)
    return bool(field and _LABELS[Kind.EGN].search(field[0]))


def _reads_as_time(digits: str, *, quoted: bool) -> bool:
    """Unix times and dates such as 2024010112 start with 1 or 2; as EGNs most would be aged 100."""
    return digits[0] in "12" and not (quoted and egn.get_birth_date(digits).year >= 2000)


def _is_quoted(before: bytes, after: bytes) -> bool:
    whole_line = len(before) < LINE_BYTES  # otherwise the count of quotes means nothing
    return any(
        (before.endswith(quote) and after.lstrip(b"\\").startswith(quote))
        or (whole_line and before.count(quote) % 2 == 1 and quote in after)
        for quote in (b'"', b"'", b"`")
    )
