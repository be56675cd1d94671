"""The decision to wake an employee: a pure function of its record and the clock.

A session has one purpose. A person's message or a start by hand goes first, at any hour. Events,
watchers' reports, routines and cut-off work share one session inside a shift. Outside shifts only
an urgent event wakes an employee, and only one that is on call.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum

from fleet.work import weekly
from fleet.work.shifts import Shift, next_on_shift

ON_CALL_LENGTH = timedelta(minutes=30)
ON_CALL_REST = timedelta(minutes=5)
ON_CALL_WAKES_A_DAY = 6
ROUTINES_A_SESSION = 3
ROUTINE_SESSIONS_A_DAY = 3
WAKES_A_SESSION = 20


class Cause(StrEnum):
    MESSAGE = "message"
    BY_HAND = "by_hand"
    EVENT = "event"
    WATCHER = "watcher"
    ROUTINE = "routine"
    CONTINUATION = "continuation"


class Purpose(StrEnum):
    CHAT = "chat"
    BY_HAND = "by_hand"
    WORK = "work"
    ROUTINES = "routines"
    ON_CALL = "on_call"


@dataclass(frozen=True)
class Waiting:
    """What waits for a session. A dormant one opens none, but joins the next that fits."""

    id: int
    cause: Cause
    urgent: bool = False
    conversation: str | None = None
    dormant: bool = False


@dataclass(frozen=True)
class PastSession:
    purpose: Purpose
    started_at: datetime
    ended_at: datetime


@dataclass(frozen=True)
class Record:
    waiting: Sequence[Waiting] = ()
    """Oldest first."""
    obstacle: str | None = None
    """Why no session can start until something other than time changes."""
    at_cap: bool = False
    retry_at: datetime | None = None
    shifts: Sequence[Shift] = ()
    on_call: bool = False
    customer_zone: str = "UTC"
    recent: Sequence[PastSession] = ()
    """At least the sessions of the last two days."""


@dataclass(frozen=True)
class Start:
    purpose: Purpose
    wakes: tuple[int, ...]


@dataclass(frozen=True)
class Rest:
    why: str
    until: datetime | None = None
    """When the clock alone changes the decision."""
    on_call_used_up: bool = False


def decide(record: Record, now: datetime) -> Start | Rest:
    if record.obstacle:
        return Rest(record.obstacle)
    live = [wake for wake in record.waiting if not wake.dormant]
    if record.at_cap:
        return Rest("it has reached its monthly cap", _next_month(now) if live else None)
    if not live:
        if record.waiting:
            return Rest("what waits was stopped or kept breaking off, and joins its next session")
        return Rest("nothing waits for it")
    if record.retry_at and now < record.retry_at:
        return Rest("its last session broke off and is tried again shortly", record.retry_at)
    if asked := next((w for w in live if w.cause in (Cause.MESSAGE, Cause.BY_HAND)), None):
        return _for_a_person(record, asked)
    shift_at = next_on_shift(record.shifts, now)
    if shift_at == now:
        return _on_shift(record, now)
    if record.on_call and any(wake.urgent for wake in live):
        return _on_call(record, now, shift_at)
    return Rest("it is off shift", shift_at)


def _for_a_person(record: Record, asked: Waiting) -> Start:
    if asked.cause is Cause.BY_HAND:
        return Start(Purpose.BY_HAND, (asked.id,))
    same_chat = [wake.id for wake in record.waiting if wake.conversation == asked.conversation]
    return Start(Purpose.CHAT, tuple(same_chat[:WAKES_A_SESSION]))


def _on_shift(record: Record, now: datetime) -> Start | Rest:
    chats = [w for w in record.waiting if w.cause is Cause.CONTINUATION and w.conversation]
    if chat := next((wake for wake in chats if not wake.dormant), None):
        return _for_a_person(record, chat)
    routines = [wake.id for wake in record.waiting if wake.cause is Cause.ROUTINE]
    routines = routines[:ROUTINES_A_SESSION]
    work = [
        wake
        for wake in record.waiting
        if wake.cause in (Cause.EVENT, Cause.WATCHER, Cause.CONTINUATION) and not wake.conversation
    ]
    if any(not wake.dormant for wake in work):
        work.sort(key=lambda wake: (wake.dormant, not wake.urgent))
        return Start(Purpose.WORK, (*(wake.id for wake in work[:WAKES_A_SESSION]), *routines))
    if len(_today(record, Purpose.ROUTINES, now, "UTC")) < ROUTINE_SESSIONS_A_DAY:
        return Start(Purpose.ROUTINES, tuple(routines))
    tomorrow = weekly.next_midnight(now, "UTC")
    return Rest(
        f"routines have opened their {ROUTINE_SESSIONS_A_DAY} sessions of the day",
        next_on_shift(record.shifts, tomorrow),
    )


def _on_call(record: Record, now: datetime, shift_at: datetime) -> Start | Rest:
    ends = [past.ended_at for past in record.recent if past.purpose is Purpose.ON_CALL]
    rested_at = max(ends) + ON_CALL_REST if ends else now
    if len(_today(record, Purpose.ON_CALL, now, record.customer_zone)) >= ON_CALL_WAKES_A_DAY:
        tomorrow = weekly.next_midnight(now, record.customer_zone)
        return Rest(
            f"it has had its {ON_CALL_WAKES_A_DAY} on-call wakes of the day",
            min(shift_at, max(tomorrow, rested_at)),
            on_call_used_up=True,
        )
    if now < rested_at:
        return Rest("it rests between two on-call wakes", min(shift_at, rested_at))
    urgent = sorted((wake for wake in record.waiting if wake.urgent), key=lambda w: w.dormant)
    return Start(Purpose.ON_CALL, tuple(wake.id for wake in urgent[:WAKES_A_SESSION]))


def _today(record: Record, purpose: Purpose, now: datetime, zone: str) -> list[PastSession]:
    today = weekly.local_day(now, zone)
    return [
        past
        for past in record.recent
        if past.purpose is purpose and weekly.local_day(past.started_at, zone) == today
    ]


def _next_month(now: datetime) -> datetime:
    first = weekly.local_day(now, "UTC").replace(day=1)
    return weekly.moment((first + timedelta(days=31)).replace(day=1), 0, "UTC")
