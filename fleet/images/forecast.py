"""When a promotion will finish, if nothing fails and nobody frees or takes a snapshot."""

import heapq
from collections.abc import Sequence
from datetime import datetime, timedelta

from fleet.moves.settings import MoveSettings
from fleet.moves.window import Activity, window_opens
from fleet.rollouts.waves import wave_size
from snapshots.retention import KEPT_FOR, Purpose

TYPICAL_MOVE = timedelta(minutes=15)


def forecast(
    waiting: Sequence[Activity],
    moved: int,
    places: Sequence[datetime],
    start: datetime,
    settings: MoveSettings,
) -> datetime | None:
    """`places` says from when each place in the snapshot quota is free. None means never."""
    free = sorted(places)
    if waiting and not free:
        return None
    queue = sorted(waiting, key=lambda activity: window_opens(activity, start, settings))
    total = moved + len(queue)
    while queue:
        size = wave_size(moved, total)
        wave, queue = queue[:size], queue[size:]
        lanes = [start] * settings.at_once
        for activity in wave:
            ended = window_opens(activity, max(lanes[0], free[0]), settings) + TYPICAL_MOVE
            heapq.heapreplace(lanes, ended)
            heapq.heapreplace(free, ended + KEPT_FOR[Purpose.MOVE])
        start = max(lanes) + timedelta(minutes=settings.proof_minutes)
        moved += len(wave)
    return start
