"""What an operator can do to a rollout."""

from sqlalchemy import select

from core.errors import Refusal
from fleet.errors import Conflict
from fleet.journal.chain import record
from fleet.machines.tables import Machine
from fleet.releases.shelf import objection, push_to_all
from fleet.releases.tables import Release
from fleet.rollouts.advancing import advance
from fleet.rollouts.lookup import IN_SERVICE, is_behind, latest_rollout, require_rollout, targets_of
from fleet.rollouts.tables import Rollout, RolloutState, Stage
from fleet.store.database import Transaction

UNFINISHED = (RolloutState.RUNNING, RolloutState.PAUSED, RolloutState.HALTED)
MAX_ATTEMPTS = 2


def start(
    db: Transaction,
    actor: str,
    release: Release,
    customer_id: str | None,
    first: Machine | None,
    soak_s: float,
) -> Rollout:
    if problem := objection(db, release):
        raise Refusal(problem)
    if (earlier := latest_rollout(db)) and earlier.state in UNFINISHED:
        if (earlier.version, earlier.customer_id) != (release.version, customer_id):
            earlier.state = RolloutState.SUPERSEDED
            push_to_all(db, earlier.customer_id)
        elif earlier.state is RolloutState.RUNNING:
            return earlier
        else:
            raise Conflict(
                f"the rollout of {earlier.version} is {earlier.state}; resume or undo it"
            )
    rollout = Rollout(
        version=release.version,
        customer_id=customer_id,
        first_machine_id=first.id if first else None,
        soak_s=soak_s,
        state=RolloutState.RUNNING,
        started_at=db.now,
    )
    db.add(rollout)
    db.flush()
    _require_no_downgrade(db, rollout)
    return _changed(db, actor, rollout, "start")


def pause(db: Transaction, actor: str) -> Rollout:
    rollout = require_rollout(db)
    if rollout.state not in UNFINISHED:
        raise Conflict(f"the rollout of {rollout.version} is {rollout.state}; nothing to pause")
    if rollout.state is RolloutState.RUNNING:
        rollout.state = RolloutState.PAUSED
    return _changed(db, actor, rollout, "pause")


def resume(db: Transaction, actor: str) -> Rollout:
    """A machine that rolled back is left out. One that only failed gets a second try, last."""
    rollout = require_rollout(db)
    if rollout.state not in UNFINISHED:
        raise Conflict(f"the rollout of {rollout.version} is {rollout.state}; nothing to resume")
    if problem := objection(db, db.get_one(Release, rollout.version)):
        raise Refusal(problem)
    for target in targets_of(db, rollout, Stage.FAILED, Stage.ROLLED_BACK, Stage.DOUBTED):
        retry = target.stage is Stage.FAILED and target.attempt < MAX_ATTEMPTS
        target.move_to(Stage.PENDING if retry else Stage.SKIPPED, db.now, target.note)
        target.attempt += retry
    rollout.state, rollout.reason = RolloutState.RUNNING, ""
    return _changed(db, actor, rollout, "resume")


def undo(db: Transaction, actor: str) -> Rollout:
    rollout = require_rollout(db)
    rollout.state = RolloutState.UNDONE
    for target in targets_of(db, rollout, Stage.PENDING, Stage.ORDERED, Stage.WAITING):
        target.move_to(Stage.SKIPPED, db.now, "the rollout was undone before its turn")
    return _changed(db, actor, rollout, "undo")


def _changed(db: Transaction, actor: str, rollout: Rollout, verb: str) -> Rollout:
    record(db, actor, f"rollout.{verb}", None, rollout.version)
    advance(db, rollout)
    push_to_all(db, rollout.customer_id)
    return rollout


def _require_no_downgrade(db: Transaction, rollout: Rollout) -> None:
    """Refuse a release that every machine would pass over for being older than what it runs."""
    query = select(Machine.customer_id, Machine.version).where(IN_SERVICE).distinct()
    running = {version for customer, version in db.execute(query) if rollout.covers(customer)}
    if running and not any(
        version == rollout.version or is_behind(db, version, rollout.version) for version in running
    ):
        raise Conflict(
            f"release {rollout.version} is older than what every machine runs, so all would refuse "
            "it; use `fleet rollout undo`, or build it again with a higher version"
        )
