"""Weekdays, times of day and time zones, as people type them."""

import re
from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from core.errors import Refusal

DAY_NAMES = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
EVERY_DAY = frozenset(range(7))
MINUTES_A_DAY = 24 * 60
RANGE_SIGN = r"\s*(?:[-\u2010-\u2015\u2212]|\.\.|\bto\b)\s*"
TIME_OF_DAY = r"\d{1,2}(?:[:.]?\d\d)?(?::00)?(?:\s*[ap]\.?m\b\.?)?"

_DAY_SETS = {
    "daily": EVERY_DAY,
    "everyday": EVERY_DAY,
    "weekday": frozenset(range(5)),
    "weekdays": frozenset(range(5)),
    "weekend": frozenset({5, 6}),
    "weekends": frozenset({5, 6}),
}
_TIME_PARTS = re.compile(r"(\d{1,2}?)(?:[:.]?(\d\d))?(?::00)?\s*(?:([ap])\.?m\.?)?", re.ASCII)


def parse_days(text: str) -> frozenset[int]:
    """Monday is 0. A range may run over the weekend, as Fri-Mon does."""
    words = re.sub(RANGE_SIGN, "-", " ".join(text.lower().split()))
    days: set[int] = set()
    for word in re.findall(r"[^\s,&/]+", words.replace("every day", "daily")):
        if word in _DAY_SETS:
            days |= _DAY_SETS[word]
        elif word not in ("and", "every"):
            first_name, dash, last_name = word.partition("-")
            first = _weekday(first_name)
            last = _weekday(last_name) if dash else first
            days |= {(first + step) % 7 for step in range((last - first) % 7 + 1)}
    if not days:
        raise Refusal("no days are named; write them as Mon-Fri, Mon,Wed, weekends or daily")
    return frozenset(days)


def _weekday(word: str) -> int:
    word = word.rstrip(".")
    for number, name in enumerate(DAY_NAMES):
        if len(word) >= 2 and f"{name.lower()}s".startswith(word):
            return number
    raise Refusal(f"{word!r} is not a day; write days as Mon-Fri, Mon,Wed, weekends or daily")


def format_days(days: frozenset[int]) -> str:
    if days == EVERY_DAY:
        return "daily"
    ordered = sorted(days)
    names = [DAY_NAMES[day][:3] for day in ordered]
    if len(ordered) > 2 and ordered[-1] - ordered[0] == len(ordered) - 1:
        return f"{names[0]}-{names[-1]}"
    return ",".join(names)


def parse_time(text: str) -> int:
    """Minutes since midnight, up to and including 24:00."""
    if parts := _TIME_PARTS.fullmatch(text.strip().lower()):
        hour, minute, half = int(parts[1]), int(parts[2] or 0), parts[3]
        if half and 1 <= hour <= 12 and minute < 60:
            return (hour % 12 + (12 if half == "p" else 0)) * 60 + minute
        if not half and minute < 60 and hour * 60 + minute <= MINUTES_A_DAY:
            return hour * 60 + minute
    raise Refusal(f"{text!r} is not a time of day; write it as 09:00, 17:30 or 5pm")


def format_time(minutes: int) -> str:
    return f"{minutes // 60:02}:{minutes % 60:02}"


def parse_zone(text: str) -> str:
    """The zone's own spelling. EST and its like are refused: they leave summer time unsaid."""
    name = _zones().get("_".join(text.lower().split()))
    if name is None:
        raise Refusal(f"{text!r} is not a time zone; name a place, as in Europe/Sofia, or UTC")
    return name


@cache
def _zones() -> dict[str, str]:
    places = {name.lower(): name for name in available_timezones() if "/" in name}
    return places | {"utc": "UTC", "gmt": "UTC"}


def moment(day: date, minutes: int, zone: str) -> datetime:
    """When the zone's clocks show this time.

    A time that a clock change repeats means its first showing. One that it skips comes as much
    later as the clocks jumped.
    """
    midnight = datetime(day.year, day.month, day.day, tzinfo=ZoneInfo(zone))
    return (midnight + timedelta(minutes=minutes)).astimezone(UTC)


def local_day(at: datetime, zone: str) -> date:
    return at.astimezone(ZoneInfo(zone)).date()


def next_midnight(at: datetime, zone: str) -> datetime:
    return moment(local_day(at, zone), MINUTES_A_DAY, zone)


def days_around(at: datetime, days: frozenset[int], zone: str) -> Iterator[date]:
    """The chosen days from yesterday on, for two weeks: a clock change may swallow one week's."""
    today = local_day(at, zone)
    for offset in range(-1, 15):
        day = today + timedelta(days=offset)
        if day.weekday() in days:
            yield day


def next_occurrence(after: datetime, days: frozenset[int], minutes: int, zone: str) -> datetime:
    moments = (moment(day, minutes, zone) for day in days_around(after, days, zone))
    return next(at for at in moments if at > after)
