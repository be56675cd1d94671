"""When a move may start unasked."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from fleet.moves.settings import MoveSettings
from fleet.work.shifts import Shift, next_on_shift


@dataclass(frozen=True)
class Activity:
    shifts: Sequence[Shift]  # None means round the clock.
    last_chat_at: datetime | None
    # The end of its last session, or its hiring.
    last_work_at: datetime


def window_opens(activity: Activity, now: datetime, settings: MoveSettings) -> datetime:
    """The first moment from `now` on, if the employee does nothing more until then."""
    chat = activity.last_chat_at
    earliest = max(now, chat + timedelta(minutes=settings.after_chat_minutes)) if chat else now
    margin = timedelta(minutes=settings.before_shift_minutes)
    if activity.shifts and (gap := _first_gap(activity.shifts, earliest, margin)):
        return gap
    # Shifts that leave no such gap amount to work round the clock.
    last = max(chat or activity.last_work_at, activity.last_work_at)
    return max(earliest, last + timedelta(minutes=settings.idle_minutes))


def _first_gap(shifts: Sequence[Shift], earliest: datetime, margin: timedelta) -> datetime | None:
    ends = {end for shift in shifts for _, end in shift.spans_around(earliest) if end > earliest}
    for moment in sorted({earliest, *ends}):
        next_shift = next_on_shift(shifts, moment)
        if next_shift > moment and next_shift - moment >= margin:
            return moment
    return None
