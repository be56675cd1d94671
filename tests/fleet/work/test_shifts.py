from contextlib import suppress
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from core.errors import Refusal
from fleet.work.shifts import Shift, next_on_shift, parse_shifts
from fleet.work.weekly import next_occurrence

SOFIA = "Europe/Sofia"
ZONES = [SOFIA, "UTC", "America/Santiago", "Australia/Lord_Howe", "Pacific/Kiritimati"]
days = st.frozensets(st.integers(0, 6), min_size=1)
shifts = st.builds(
    Shift, days, st.integers(0, 1439), st.integers(0, 1440), st.sampled_from(ZONES)
).filter(lambda shift: shift.start != shift.end)
moments = st.integers(0, 2 * 365 * 1440).map(
    lambda minutes: datetime(2027, 1, 1, tzinfo=UTC) + timedelta(minutes=minutes)
)


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


@pytest.mark.parametrize(
    "typed",
    [
        "Mon-Fri 09:00-17:00 Europe/Sofia",
        "mon-fri 9-17",
        "weekdays 9am-5pm",
        "MONDAY to FRIDAY, 9:00 AM \u2013 5:00 PM (europe/sofia)",
        "  Mon \u2013 Fri:\u00a009.00 - 17.00\r\n",
        "Mo,Tues, Wed & Thurs and Fridays from 0900 to 1700",
        "Mon..Fri 09:00:00-17:00:00;",
        "mon-fri 09:00-5pm",
    ],
)
def test_spellings_of_one_shift(typed):
    assert parse_shifts([typed], SOFIA) == (Shift(frozenset(range(5)), 540, 1020, SOFIA),)


@pytest.mark.parametrize(
    ("typed", "shown"),
    [
        ("fri-mon 22-6", "Mon,Fri,Sat,Sun 22:00-06:00 UTC"),
        ("every day 12am-12pm america/new york", "daily 00:00-12:00 America/New_York"),
        ("weekends 0:00-24:00", "Sat,Sun 00:00-24:00 UTC"),
        ("Mon 09:00-05:00", "Mon 09:00-05:00 UTC"),
    ],
)
def test_other_shifts(typed, shown):
    assert [str(shift) for shift in parse_shifts([typed], "UTC")] == [shown]


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("Mon-Fri 9-5", "day or a night"),
        ("Mon-Fri 9:00-5:30", "day or a night"),
        ("Mon-Fri 1-5pm", "day or a night"),
        ("Mon-Fri 9am-5", "day or a night"),
        ("9:00-17:00", "no days"),
        ("Mon-Fry 9-17", "'fry' is not a day"),
        ("Mon 9-25", "'25' is not a time"),
        ("Mon 9:60-17", "'9:60' is not a time"),
        ("Mon 9-9", "ends when it starts"),
        ("Mon 9-17 EST", "not a time zone"),
        ("Mon 9-17 ../../etc/passwd", "not a time zone"),
        ("always; Mon 9-17", "not a shift"),
        (" ", "empty"),
        ("Mon 9-17;" * 22, "at most 21"),
        ("x" * 100_000, "not a shift"),
    ],
    ids=lambda value: value[:30],
)
def test_unclear_shifts_are_refused(typed, cause):
    with pytest.raises(Refusal, match=cause):
        parse_shifts([typed], SOFIA)


@given(shifts)
def test_a_shift_reads_back_as_it_is_shown(shift):
    assert parse_shifts([str(shift)], "Asia/Tokyo") == (shift,)


@given(st.text() | st.from_regex(r"(mon|fri|[-,; :]|[0-9\u0663]|am|pm|utc){0,12}", fullmatch=True))
def test_any_text_is_read_or_refused(text):
    with suppress(Refusal):
        for shift in parse_shifts([text], SOFIA):
            assert parse_shifts([str(shift)], "UTC") == (shift,)


@given(shifts, moments)
def test_on_shift_agrees_with_the_wall_clock(shift, now):
    zone = ZoneInfo(shift.zone)
    wall = now.astimezone(zone)
    assume(wall.utcoffset() == (now - timedelta(hours=2)).astimezone(zone).utcoffset())
    minute, today = wall.hour * 60 + wall.minute, wall.weekday()
    if shift.start < shift.end:
        expected = today in shift.days and shift.start <= minute < shift.end
    else:
        expected = (today in shift.days and minute >= shift.start) or (
            (today - 1) % 7 in shift.days and minute < shift.end
        )
    assert (next_on_shift([shift], now) == now) == expected


@given(st.lists(shifts, max_size=3), moments, st.floats(0, 1))
def test_no_shift_begins_before_the_next_one(some, now, fraction):
    begins = next_on_shift(some, now)
    assert next_on_shift(some, now + (begins - now) * fraction) == begins


@pytest.mark.parametrize(
    ("start", "end"),
    [("2027-03-27 20:00", "2027-03-28 03:00"), ("2027-10-30 19:00", "2027-10-31 04:00")],
)
def test_a_night_shift_over_a_clock_change_keeps_its_wall_times(start, end):
    night = parse_shifts(["Sat 22:00-06:00"], SOFIA)
    minute = timedelta(minutes=1)
    assert next_on_shift(night, utc(start) - minute) == utc(start)
    assert next_on_shift(night, utc(end) - minute) == utc(end) - minute
    assert next_on_shift(night, utc(end)) > utc(end) + timedelta(days=6)


@given(st.integers(0, 1439), st.sampled_from(["2027-03-26 22:00", "2027-10-29 21:00"]))
def test_a_daily_time_occurs_once_a_day_through_a_clock_change(minutes, saturday):
    at, seen = utc(saturday) - timedelta(seconds=1), []
    for _ in range(3):
        at = next_occurrence(at, frozenset(range(7)), minutes, SOFIA)
        seen.append(at.astimezone(ZoneInfo(SOFIA)).weekday())
    assert seen == [5, 6, 0]
