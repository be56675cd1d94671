from datetime import datetime
from enum import StrEnum

from sqlalchemy.orm import Mapped, mapped_column

from core.link.bootstrap import MachineKind
from core.link.updates import Step
from fleet.store.base import CustomerId, Table, owned_by


class RolloutState(StrEnum):
    RUNNING = "running"
    PAUSED = "paused"
    HALTED = "halted"
    DONE = "done"
    UNDONE = "undone"
    SUPERSEDED = "superseded"


class Rollout(Table):
    """Only the latest can be running, paused or halted."""

    __tablename__ = "rollouts"

    id: Mapped[int] = mapped_column(primary_key=True)
    version: Mapped[str] = mapped_column(owned_by("releases.version"))
    # None covers every customer.
    customer_id: Mapped[CustomerId | None]
    first_machine_id: Mapped[str | None]
    soak_s: Mapped[float]
    state: Mapped[RolloutState]
    reason: Mapped[str] = mapped_column(default="")
    wave: Mapped[int] = mapped_column(default=0)
    started_at: Mapped[datetime]

    def covers(self, customer_id: str) -> bool:
        return self.customer_id in (None, customer_id)


class Stage(StrEnum):
    PENDING = "pending"
    ORDERED = "ordered"
    WAITING = "waiting"
    ON_TRIAL = "on_trial"
    PROVEN = "proven"
    DOUBTED = "doubted"
    FAILED = "failed"
    ROLLED_BACK = "rolled_back"
    SKIPPED = "skipped"
    UNDONE = "undone"


UNDER_WAY = (Stage.ORDERED, Stage.WAITING, Stage.ON_TRIAL)


class Target(Table):
    """One machine's part in one rollout."""

    __tablename__ = "rollout_targets"

    rollout_id: Mapped[int] = mapped_column(owned_by("rollouts.id"), primary_key=True)
    # No foreign key: a gateway that dies of an update is replaced, and must still halt the rollout.
    machine_id: Mapped[str] = mapped_column(primary_key=True)
    customer_id: Mapped[CustomerId]
    kind: Mapped[MachineKind]
    name: Mapped[str]
    stage: Mapped[Stage] = mapped_column(default=Stage.PENDING)
    since: Mapped[datetime]
    wave: Mapped[int | None]
    attempt: Mapped[int] = mapped_column(default=1)
    note: Mapped[str] = mapped_column(default="")

    def move_to(self, stage: Stage, now: datetime, note: str = "") -> None:
        self.stage, self.since, self.note = stage, now, note


class LastUpdate(Table):
    """What a machine last said of an update, in a rollout or outside one."""

    __tablename__ = "last_updates"

    machine_id: Mapped[str] = mapped_column(owned_by("machines.id"), primary_key=True)
    version: Mapped[str]
    step: Mapped[Step]
    note: Mapped[str]
    at: Mapped[datetime]
