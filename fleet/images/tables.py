from datetime import datetime
from enum import StrEnum

from sqlalchemy.orm import Mapped, mapped_column

from fleet.store.base import Table


class PromotionState(StrEnum):
    RUNNING = "running"
    PAUSED = "paused"
    HALTED = "halted"
    DONE = "done"


class Promotion(Table):
    """Only the newest counts. Where each employee stands follows from its moves."""

    __tablename__ = "promotions"

    number: Mapped[int] = mapped_column(primary_key=True)
    version: Mapped[str]
    state: Mapped[PromotionState] = mapped_column(default=PromotionState.RUNNING)
    reason: Mapped[str | None]
    started_at: Mapped[datetime]
    ended_at: Mapped[datetime | None]
    # Moves up to these numbers came before it, and before its latest resumption.
    after_move: Mapped[int]
    forgiven_move: Mapped[int]
    # The employees of the present wave that have not started yet.
    wave: Mapped[list[str]] = mapped_column(default=list)
