from collections.abc import Iterator
from typing import Any

from prometheus_client import Metric
from sqlalchemy import func, select

from core.link.updates import SystemUpdateFailed, UpdateProgress
from fleet.employees.tables import Employee
from fleet.machines.lookup import computer_of
from fleet.metrics import gauge
from fleet.releases.shelf import objection
from fleet.releases.tables import Release
from fleet.rollouts.advancing import advance_latest
from fleet.rollouts.lookup import ROLLOUTS_TOPIC, latest_rollout
from fleet.rollouts.orders import software_for
from fleet.rollouts.progress import hear_progress, hear_system_failure
from fleet.rollouts.routes import router
from fleet.rollouts.settings import RolloutSettings
from fleet.rollouts.tables import LastUpdate, RolloutState, Stage, Target
from fleet.store.database import Transaction
from fleet.subject import Chore, Subject


def _details(db: Transaction, employee: Employee) -> dict[str, Any]:
    computer = computer_of(db, employee.id)
    last = computer and db.get(LastUpdate, computer.id)
    return {
        "software_version": computer and computer.version,
        "image_version": computer and computer.image_version,
        "last_update": last.note if last else None,
    }


def _troubles(db: Transaction) -> Iterator[str]:
    rollout = latest_rollout(db)
    if rollout and rollout.state is RolloutState.HALTED:
        yield f"the rollout of {rollout.version} is halted: {rollout.reason}"
    done = rollout if rollout and rollout.state is RolloutState.DONE else None
    if done and (problem := objection(db, db.get_one(Release, done.version))):
        yield f"new machines cannot come up to the current release: {problem}"


def _metrics(db: Transaction) -> Iterator[Metric]:
    rollout = latest_rollout(db)
    states = [(state, bool(rollout and rollout.state is state)) for state in RolloutState]
    yield gauge("fleet_rollout_state", "1 for the latest rollout's state.", ["state"], states)
    query = select(Target.stage, func.count()).filter_by(rollout_id=rollout and rollout.id)
    counts = dict.fromkeys(Stage, 0) | dict(db.execute(query.group_by(Target.stage)).all())
    yield gauge("fleet_rollout_machines", "Its machines, by stage.", ["stage"], counts.items())
    if rollout and rollout.state is not RolloutState.UNDONE:
        expires = [[db.get_one(Release, rollout.version).manifest.expires.timestamp()]]
        yield gauge("fleet_release_expiry_timestamp_seconds", "When it expires.", [], expires)


subject = Subject(
    routers=[router],
    settings=[RolloutSettings],
    sections=[software_for],
    reports={UpdateProgress: hear_progress, SystemUpdateFailed: hear_system_failure},
    # Not marked as automation, because a freeze has to be passed on to the machines.
    chores=[Chore(advance_latest, 2, topic=ROLLOUTS_TOPIC)],
    employee_details=[_details],
    troubles=[_troubles],
    metrics=[_metrics],
)
