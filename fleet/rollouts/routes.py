from collections import Counter
from datetime import datetime

from pydantic import BaseModel, Field
from sqlalchemy import select

from core.errors import Refusal
from core.link.bootstrap import MachineKind
from fleet.customers.lookup import find_customer
from fleet.customers.tables import Customer
from fleet.employees.lookup import find_employed
from fleet.machines.lookup import computer_of
from fleet.machines.tables import Machine
from fleet.releases.shelf import find_release
from fleet.rollouts import steering
from fleet.rollouts.lookup import require_rollout, targets_of
from fleet.rollouts.settings import MAX_SOAK_S, RolloutSettings
from fleet.rollouts.tables import Rollout, RolloutState, Stage, Target
from fleet.routing import Observer, Operator, TheController, api_router
from fleet.store.database import Transaction
from fleet.store.facts import is_frozen

router = api_router("rollouts")


class NewRollout(BaseModel):
    version: str
    customer: str | None = Field(None, description="Only this customer's machines.")
    first: str | None = Field(None, description="The employee that goes first.")
    soak_s: float | None = Field(None, ge=0, le=MAX_SOAK_S)


class TargetView(BaseModel):
    id: str
    name: str
    kind: MachineKind
    wave: int | None
    stage: Stage
    version: str | None
    note: str


class RolloutView(BaseModel):
    id: int
    version: str
    customer: str | None
    state: RolloutState
    reason: str
    wave: int
    started_at: datetime
    counts: dict[Stage, int]
    yet_to_go_back: int = Field(description="After an undo: machines that wait for a gap.")
    machines: list[TargetView]


@router.post("/rollouts")
def start_rollout(controller: TheController, caller: Operator, new: NewRollout) -> RolloutView:
    default_soak_s = controller.settings.table(RolloutSettings).soak_s
    with controller.write() as db:
        release = find_release(db, new.version)
        customer_id = find_customer(db, caller, new.customer).id if new.customer else None
        first = computer_of(db, find_employed(db, caller, new.first).id) if new.first else None
        if first and customer_id not in (None, first.customer_id):
            raise Refusal(f"{new.first} does not work for {new.customer}")
        soak_s = default_soak_s if new.soak_s is None else new.soak_s
        return _view(db, steering.start(db, caller.actor, release, customer_id, first, soak_s))


@router.get("/rollouts/latest")
def show_rollout(controller: TheController, _: Observer) -> RolloutView:
    with controller.read() as db:
        return _view(db, require_rollout(db))


@router.post("/rollouts/latest/pause")
def pause_rollout(controller: TheController, caller: Operator) -> RolloutView:
    with controller.write() as db:
        return _view(db, steering.pause(db, caller.actor))


@router.post("/rollouts/latest/resume")
def resume_rollout(controller: TheController, caller: Operator) -> RolloutView:
    with controller.write() as db:
        return _view(db, steering.resume(db, caller.actor))


@router.post("/rollouts/latest/undo")
def undo_rollout(controller: TheController, caller: Operator) -> RolloutView:
    with controller.write() as db:
        return _view(db, steering.undo(db, caller.actor))


def _view(db: Transaction, rollout: Rollout) -> RolloutView:
    targets = targets_of(db, rollout)
    versions = {row.id: row.version for row in db.execute(select(Machine.id, Machine.version))}
    held = rollout.state is RolloutState.RUNNING and is_frozen(db)
    staying = [
        t
        for t in targets
        if versions.get(t.machine_id) == rollout.version and t.stage is not Stage.FAILED
    ]
    return RolloutView(
        id=rollout.id,
        version=rollout.version,
        customer=rollout.customer_id and db.get_one(Customer, rollout.customer_id).name,
        state=rollout.state,
        reason="the fleet is frozen; see `fleet unfreeze`" if held else rollout.reason,
        wave=rollout.wave,
        started_at=rollout.started_at,
        counts=Counter(target.stage for target in targets),
        yet_to_go_back=len(staying) if rollout.state is RolloutState.UNDONE else 0,
        machines=[
            TargetView(
                id=target.machine_id,
                name=target.name,
                kind=target.kind,
                wave=target.wave,
                stage=target.stage,
                version=versions.get(target.machine_id),
                note=_explain(db, rollout, target, versions.get(target.machine_id)),
            )
            for target in sorted(targets, key=lambda each: (each.wave is None, each.wave))
        ],
    )


def _explain(db: Transaction, rollout: Rollout, target: Target, version: str | None) -> str:
    if rollout.state is RolloutState.RUNNING and target.stage is Stage.ON_TRIAL:
        proof = "a good session, or by " if target.kind is MachineKind.COMPUTER else ""
        return f"to be proven by {proof}running for {rollout.soak_s:g} s"
    if target.stage is Stage.DOUBTED and version == rollout.version:
        return f"{target.note}; a good session would prove it"
    if target.stage is Stage.PENDING and not db.controller.hub.is_connected(target.machine_id):
        return "offline"
    return target.note
