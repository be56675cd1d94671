"""A promotion as the operator sees it: who waits, for what, and until when."""

from collections import Counter
from datetime import datetime, timedelta

from pydantic import BaseModel

from fleet.images.forecast import TYPICAL_MOVE, forecast
from fleet.images.standing import Assessment, assess_all
from fleet.images.tables import Promotion, PromotionState
from fleet.moves.settings import MoveSettings
from fleet.rollouts.waves import Standing
from fleet.snapshots.quota import describe_quota, places_for_moves, room
from fleet.store.database import Transaction
from snapshots.retention import Purpose

_WORDS = {
    Standing.PENDING: "waiting",
    Standing.UNAVAILABLE: "waiting",
    Standing.UNDER_WAY: "under way",
    Standing.PROVEN: "moved",
    Standing.SKIPPED: "skipped",
    Standing.FAILED: "failed",
}
_TO_MOVE = (Standing.PENDING, Standing.UNAVAILABLE)


class MemberView(BaseModel):
    name: str
    standing: str
    why: str


class PromotionView(BaseModel):
    version: str
    state: PromotionState
    why: str | None
    started_at: datetime
    # None while it needs an operator: `why` says for what.
    finishes_at: datetime | None
    counts: dict[str, int]
    employees: list[MemberView]


def promotion_view(db: Transaction, promotion: Promotion) -> PromotionView:
    staff = assess_all(db, promotion)
    waiting = [each for each in staff if each.standing in _TO_MOVE]
    quota = "" if room(db, Purpose.MOVE) or not waiting else describe_quota(db)
    stuck = next((each for each in waiting if each.activity is None), None)
    why, finishes_at = promotion.reason, promotion.ended_at
    if promotion.state is PromotionState.RUNNING:
        first = stuck or next((each for each in staff if each.standing is Standing.UNDER_WAY), None)
        first = first or next(iter(waiting), None)
        own_reason = (
            f"{first.employee.full_name}: {first.why or 'about to start'}" if first else None
        )
        why = own_reason if stuck else quota or own_reason
        finishes_at = None if stuck else _forecast(db, staff)
    return PromotionView(
        version=promotion.version,
        state=promotion.state,
        why=why,
        started_at=promotion.started_at,
        finishes_at=finishes_at,
        counts=Counter(_WORDS[each.standing] for each in staff),
        employees=[
            MemberView(
                name=each.employee.full_name,
                standing=_WORDS[each.standing],
                why=each.why or ("for room in the snapshot quota" if quota else "for its wave"),
            )
            for each in staff
        ],
    )


def _forecast(db: Transaction, staff: list[Assessment]) -> datetime | None:
    settings = db.controller.settings.table(MoveSettings)
    moves = [each.move for each in staff if each.move]
    proofs_due = [
        (move.ended_at or move.started_at + TYPICAL_MOVE)
        + timedelta(minutes=settings.proof_minutes)
        for move in moves
        if not move.proven
    ]
    waiting = [each.activity for each in staff if each.activity]
    places = places_for_moves(db, at_most=len(waiting))
    return forecast(waiting, len(moves), places, max([db.now, *proofs_due]), settings)
