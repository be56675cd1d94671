"""Moves the running rollout on: watches the wave that is under way, then admits the next."""

from datetime import timedelta

from sqlalchemy import select

from core.link.bootstrap import MachineKind
from core.link.updates import Step
from fleet.controller import Controller
from fleet.journal.chain import record
from fleet.machines.lookup import push_state
from fleet.machines.tables import Machine
from fleet.releases.shelf import objection, push_to_all
from fleet.releases.tables import Release
from fleet.rollouts.lookup import IN_SERVICE, add_targets, is_behind, latest_rollout, targets_of
from fleet.rollouts.progress import halt, tell_managers
from fleet.rollouts.settings import RolloutSettings
from fleet.rollouts.tables import UNDER_WAY, Rollout, RolloutState, Stage, Target
from fleet.rollouts.waves import Action, Member, Standing, judge
from fleet.store.database import Transaction
from fleet.store.facts import is_frozen, read_fact, write_fact
from fleet.work.activity import last_chat_at, open_session

# How many of the machines next in line are looked at to find an idle one to go first.
FIRST_CANDIDATES = 20
TOLD_OF_FREEZE = "machines-told-of-freeze"

STANDING = {
    Stage.PROVEN: Standing.PROVEN,
    Stage.FAILED: Standing.FAILED,
    Stage.ROLLED_BACK: Standing.FAILED,
    Stage.DOUBTED: Standing.SKIPPED,
    Stage.SKIPPED: Standing.SKIPPED,
    Stage.UNDONE: Standing.SKIPPED,
} | dict.fromkeys(UNDER_WAY, Standing.UNDER_WAY)


def advance_latest(controller: Controller) -> None:
    with controller.read() as db:
        rollout = latest_rollout(db)
        freeze_changed = is_frozen(db) != bool(read_fact(db, TOLD_OF_FREEZE))
    if freeze_changed or (rollout and rollout.state is RolloutState.RUNNING):
        with controller.write() as db:
            if freeze_changed:
                write_fact(db, TOLD_OF_FREEZE, "yes" if is_frozen(db) else None)
                push_to_all(db)
            if rollout := latest_rollout(db):
                advance(db, rollout)


def advance(db: Transaction, rollout: Rollout) -> None:
    if rollout.state is not RolloutState.RUNNING or is_frozen(db):
        return
    release = db.get_one(Release, rollout.version)
    if problem := objection(db, release):
        halt(db, rollout, problem)
        return
    _watch_wave(db, rollout)
    if rollout.state is not RolloutState.RUNNING or targets_of(db, rollout, *UNDER_WAY):
        return
    if _awaits_only_the_offline(db, rollout, release):
        return
    targets = _muster(db, rollout, release)
    members = [_member(db, target) for target in _in_turn(db, rollout, targets)]
    computers = {member.standing for member in members if member.group == 0}
    doubted = [target for target in targets if target.stage is Stage.DOUBTED]
    if doubted and computers.isdisjoint({Standing.PROVEN, Standing.PENDING}):
        # A doubt is no proof. A good session may still bring one, unless all have gone back.
        if computers == {Standing.SKIPPED} and not any(_runs(db, t, rollout) for t in doubted):
            halt(
                db,
                rollout,
                f"no employee is left to prove it; {doubted[0].name}: {doubted[0].note}",
            )
        return
    verdict = judge(members)
    if verdict.action is Action.FINISH:
        rollout.state = RolloutState.DONE
        record(db, "controller", "rollout.finish", None, rollout.version)
        push_to_all(db, rollout.customer_id)
    elif verdict.action is Action.ADMIT:
        rollout.wave += 1
        for machine_id in verdict.wave:
            target = db.get_one(Target, (rollout.id, machine_id))
            target.move_to(Stage.ORDERED, db.now)
            target.wave = rollout.wave
            push_state(db, machine_id)


def _runs(db: Transaction, target: Target, rollout: Rollout) -> bool:
    machine = db.get(Machine, target.machine_id)
    return machine is not None and machine.version == rollout.version


def _watch_wave(db: Transaction, rollout: Rollout) -> None:
    settings, hub = db.controller.settings.table(RolloutSettings), db.controller.hub
    wave = db.execute(
        select(Target, Machine)
        .outerjoin(Machine, (Machine.id == Target.machine_id) & IN_SERVICE)
        .where(Target.rollout_id == rollout.id, Target.stage.in_(UNDER_WAY))
    )
    for target, machine in wave.all():
        begun, age_s = target.stage is not Stage.ORDERED, (db.now - target.since).total_seconds()
        if machine is None:
            if begun and target.kind is MachineKind.GATEWAY:
                _fail(db, rollout, target, None, "it went out of service during its update")
            else:
                db.delete(target)
        elif hub.silence_s(machine.id) > settings.silence_s:
            if begun:
                _fail(db, rollout, target, machine, "it has been silent since its update began")
            else:
                _send_back(db, target, "it was offline when its turn came")
        elif target.stage is Stage.ON_TRIAL:
            running = machine.version == rollout.version and hub.is_connected(machine.id)
            if running and age_s >= rollout.soak_s:
                target.move_to(Stage.PROVEN, db.now, target.note)
        elif age_s > settings.patience_s:
            _send_back(db, target, "it found no gap in time, and will be asked again")


def _fail(
    db: Transaction, rollout: Rollout, target: Target, machine: Machine | None, note: str
) -> None:
    target.move_to(Stage.FAILED, db.now, note)
    tell_managers(
        db, target.customer_id, machine.employee_id if machine else None, Step.FAILED, note
    )
    halt(db, rollout, f"{target.name}: {note}")


def _send_back(db: Transaction, target: Target, note: str) -> None:
    target.move_to(Stage.PENDING, db.now, note)
    push_state(db, target.machine_id)


def _awaits_only_the_offline(db: Transaction, rollout: Rollout, release: Release) -> bool:
    """That can last for days, so it is found out without loading the whole fleet."""
    own_target = (Target.rollout_id == rollout.id) & (Target.machine_id == Machine.id)
    rows = db.execute(
        select(Machine.id, Machine.customer_id, Machine.version, Target.stage)
        .outerjoin(Target, own_target)
        .where(IN_SERVICE, Machine.kind.in_(release.manifest.products))
        .where(Machine.version != rollout.version)
        .where(Target.stage.is_(None) | (Target.stage == Stage.PENDING))
    )
    offline = [
        stage is not None and not db.controller.hub.is_connected(machine_id)
        for machine_id, customer_id, version, stage in rows
        if rollout.covers(customer_id) and is_behind(db, version, rollout.version)
    ]
    return bool(offline) and all(offline)


def _muster(db: Transaction, rollout: Rollout, release: Release) -> list[Target]:
    """The rollout's targets, brought into line with the machines that there are now."""
    query = select(Machine).where(IN_SERVICE, Machine.kind.in_(release.manifest.products))
    machines = {each.id: each for each in db.scalars(query) if rollout.covers(each.customer_id)}
    targets = []
    for target in targets_of(db, rollout):
        machine = machines.pop(target.machine_id, None)
        needless = machine is None or not is_behind(db, machine.version, rollout.version)
        if needless and target.stage is Stage.PENDING:
            db.delete(target)
        else:
            targets.append(target)
    newcomers = [each for each in machines.values() if is_behind(db, each.version, rollout.version)]
    return targets + add_targets(db, rollout, newcomers)


def _in_turn(db: Transaction, rollout: Rollout, targets: list[Target]) -> list[Target]:
    """Those sent back come last, and a busy employee is not picked to go first."""
    line = sorted(targets, key=lambda target: (target.since, target.kind, target.name))
    hopefuls = [target for target in line if target.stage is Stage.PENDING][:FIRST_CANDIDATES]
    busy = {target.machine_id for target in hopefuls if _is_busy(db, target)}
    return sorted(
        line,
        key=lambda t: (t.since, t.machine_id != rollout.first_machine_id, t.machine_id in busy),
    )


def _is_busy(db: Transaction, target: Target) -> bool:
    employee_id = db.get_one(Machine, target.machine_id).employee_id
    if employee_id is None:
        return False
    quiet = timedelta(seconds=db.controller.settings.table(RolloutSettings).chat_quiet_s)
    chat = last_chat_at(db, employee_id)
    return open_session(db, employee_id) is not None or bool(chat and db.now - chat < quiet)


def _member(db: Transaction, target: Target) -> Member:
    connected = db.controller.hub.is_connected(target.machine_id)
    standing = STANDING.get(target.stage, Standing.PENDING if connected else Standing.UNAVAILABLE)
    return Member(target.machine_id, standing, group=int(target.kind is MachineKind.GATEWAY))
