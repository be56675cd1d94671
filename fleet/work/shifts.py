"""Shifts: weekdays and hours in a time zone. No shifts at all means round the clock."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from core.errors import Refusal
from fleet.work import weekly

MAX_SHIFTS = 21
MAX_SHIFT_CHARS = 200
ROUND_THE_CLOCK = {"always", "24/7", "24x7", "round the clock", "none"}

_SHIFT = re.compile(
    rf"(?P<days>\D*?)[\s,:]*(?:from )?(?P<start>{weekly.TIME_OF_DAY}){weekly.RANGE_SIGN}"
    rf"(?P<end>{weekly.TIME_OF_DAY})(?:[\s,]+\(?(?P<zone>[^()]+)\)?)?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Shift:
    """Starts on each of `days`. An end that is not after the start falls on the next day."""

    days: frozenset[int]
    start: int
    end: int
    zone: str

    def __str__(self) -> str:
        hours = f"{weekly.format_time(self.start)}-{weekly.format_time(self.end)}"
        return f"{weekly.format_days(self.days)} {hours} {self.zone}"

    def spans_around(self, at: datetime) -> Iterator[tuple[datetime, datetime]]:
        end = self.end if self.end > self.start else self.end + weekly.MINUTES_A_DAY
        for day in weekly.days_around(at, self.days, self.zone):
            yield weekly.moment(day, self.start, self.zone), weekly.moment(day, end, self.zone)

    def next_moment(self, now: datetime) -> datetime:
        spans = self.spans_around(now)
        return next(max(start, now) for start, end in spans if end > max(start, now))


def parse_shifts(texts: Sequence[str], default_zone: str) -> tuple[Shift, ...]:
    """Each text holds one shift, or several with semicolons or line breaks between them."""
    parts = [" ".join(part.split()) for text in texts for part in re.split(r"[;\n]", text)]
    parts = [part for part in parts if part]
    if len(parts) > MAX_SHIFTS:
        raise Refusal(f"an employee has at most {MAX_SHIFTS} shifts, not {len(parts)}")
    if len(parts) == 1 and parts[0].lower() in ROUND_THE_CLOCK:
        return ()
    if texts and not parts:
        raise Refusal("the shift is empty; for work round the clock, write 'always'")
    return tuple(dict.fromkeys(_parse_shift(part, default_zone) for part in parts))


def _parse_shift(text: str, default_zone: str) -> Shift:
    parts = _SHIFT.fullmatch(text) if len(text) <= MAX_SHIFT_CHARS else None
    if parts is None:
        raise Refusal(
            f"{text[:MAX_SHIFT_CHARS]!r} is not a shift; "
            "write it as 'Mon-Fri 09:00-17:00 Europe/Sofia', or 'always' alone"
        )
    start, end = weekly.parse_time(parts["start"]), weekly.parse_time(parts["end"])
    if _may_mean_afternoon(parts["start"], parts["end"], start, end):
        raise Refusal(f"{text!r} could be a day or a night shift; write 09:00-17:00 or 9am-5pm")
    if start == weekly.MINUTES_A_DAY:
        raise Refusal(f"{text!r} starts at 24:00; start it at 00:00 of the next day")
    if start == end:
        raise Refusal(f"{text!r} ends when it starts; for a whole day, write 00:00-24:00")
    zone = weekly.parse_zone(parts["zone"]) if parts["zone"] else default_zone
    return Shift(weekly.parse_days(parts["days"]), start, end, zone)


def _may_mean_afternoon(start_text: str, end_text: str, start: int, end: int) -> bool:
    """9-5 and 1-5pm leave half of the day unsaid. 22-6 and 09:00-05:00 do not."""
    start_has_half, end_has_half = "m" in start_text.lower(), "m" in end_text.lower()
    if start_has_half != end_has_half:
        bare_text, bare = (end_text, end) if start_has_half else (start_text, start)
        return bare < 13 * 60 and not bare_text.startswith("0")
    return not end_has_half and end < start < 13 * 60 and not end_text.startswith("0")


def next_on_shift(shifts: Sequence[Shift], now: datetime) -> datetime:
    """`now` itself during a shift, or else the start of the next one."""
    return min((shift.next_moment(now) for shift in shifts), default=now)
