"""The pure rules: a move's window, a promotion's forecast, retention and the reserve."""

from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fleet.images.forecast import forecast
from fleet.moves.settings import MoveSettings
from fleet.moves.window import Activity, window_opens
from fleet.work.shifts import Shift, next_on_shift, parse_shifts
from snapshots.retention import Kept, Purpose, is_due, room_for

SETTINGS = MoveSettings()
MONDAY = datetime(2027, 3, 22, tzinfo=UTC)
LONG_AGO = MONDAY - timedelta(days=9)
HOUR = timedelta(hours=1)


def at(hours):
    return None if hours is None else MONDAY + hours * HOUR


@pytest.mark.parametrize(
    ("shifts", "now", "chat", "work", "opens"),
    [
        (["mon-fri 09:00-17:00"], 8, None, 7.9, 8),
        (["mon-fri 09:00-17:00"], 8.01, None, 0, 17),
        (["mon-fri 09:00-17:00"], 12, None, 0, 17),
        (["mon-fri 09:00-17:00"], 18, 17.75, 0, 18.25),
        (["mon-fri 09:00-17:00"], 7.8, 7.75, 0, 17),
        (["mon 09:00-12:00", "mon 12:30-17:00"], 10, None, 0, 17),
        (["daily 22:00-06:00"], 23, None, 0, 30),
        (["daily 00:00-24:00"], 12, None, 11.5, 12.5),
        ([], 12, None, 11.5, 12.5),
        ([], 12, 11.75, 3, 12.75),
        ([], 12, 10, 11, 12),
    ],
)
def test_window(shifts, now, chat, work, opens):
    activity = Activity(parse_shifts(shifts, "UTC"), at(chat), at(work))
    assert window_opens(activity, at(now), SETTINGS) == at(opens)


shifts = st.builds(
    Shift,
    days=st.frozensets(st.integers(0, 6), min_size=1),
    start=st.integers(0, 600),
    end=st.integers(601, 1200),
    zone=st.sampled_from(["UTC", "Europe/Sofia"]),
)
moments = st.integers(0, 14 * 24 * 60).map(lambda minutes: MONDAY + timedelta(minutes=minutes))


@given(shifts, moments, moments)
def test_a_window_is_off_shift_with_an_hour_to_spare_and_stays_put(shift, now, chat):
    activity = Activity([shift], min(chat, now), LONG_AGO)
    opens = window_opens(activity, now, SETTINGS)
    assert opens >= max(now, min(chat, now) + HOUR / 2)
    assert next_on_shift([shift], opens) >= opens + HOUR
    assert window_opens(activity, opens, SETTINGS) == opens


@given(st.integers(1, 120), st.integers(1, 40))
def test_forecast_waits_a_week_for_each_round_of_the_quota(employees, places):
    waiting = [Activity([], None, LONG_AGO)] * employees
    took = forecast(waiting, 0, [MONDAY] * places, MONDAY, SETTINGS) - MONDAY
    weeks = (employees - 1) // places
    assert timedelta(weeks=weeks) < took <= timedelta(weeks=weeks) + employees * 1.25 * HOUR
    assert forecast(waiting, 0, [], MONDAY, SETTINGS) is None


@given(st.sampled_from(Purpose), st.integers(0, 400), st.booleans(), st.booleans())
def test_nothing_goes_early_or_while_needed(purpose, days, in_use, only_copy):
    due = is_due(Kept(purpose, MONDAY, in_use, only_copy), MONDAY + timedelta(days=days))
    limit = {"move": 7, "replaced": 7, "offboarding": 30}.get(purpose)
    assert due == (limit is not None and days >= limit and not in_use and not only_copy)


@given(st.sampled_from(Purpose), st.integers(0, 40))
def test_only_offboarding_and_recovery_use_the_reserve(purpose, held):
    ceiling = 27 if purpose in ("manual", "move") else 30
    assert room_for(purpose, held, quota=30, reserve=3) == max(0, ceiling - held)
