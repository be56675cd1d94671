"""Watches every customer's gateways, and starts what `health` prescribes."""

import math
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import timedelta
from functools import cache

from sqlalchemy import Select, select
from sqlalchemy.orm import aliased

from core.errors import Refusal
from core.link.bootstrap import MachineKind
from core.link.machine import Ping
from fleet.controller import Controller
from fleet.customers.tables import Customer, CustomerState
from fleet.gateways import health
from fleet.gateways.health import Attempt, Remedy, Symptoms
from fleet.gateways.remedies import lane_of, start_remedy
from fleet.journal.chain import CONTROLLER
from fleet.machines.hub import RETURNS_PER_S
from fleet.machines.tables import Duty, Machine
from fleet.operations.engine import unfinished_in
from fleet.operations.tables import Operation, OperationState
from fleet.store.database import Transaction
from fleet.store.facts import is_frozen

# After the controller's own start, or an outage, machines need this long to call in again.
SETTLING_S = 15
PROBE_TIMEOUT_S = 1.5
PROBED_COMPUTERS = 3


@dataclass(frozen=True)
class Case:
    customer_id: str
    customer_name: str
    active_id: str | None
    standby_id: str | None
    symptoms: Symptoms

    @property
    def silent_gateways(self) -> Iterator[str]:
        if self.active_id and self.symptoms.active_silence_s >= health.SUSPECT_S:
            yield self.active_id
        if self.standby_id and (self.symptoms.standby_silence_s or 0) >= health.SUSPECT_S:
            yield self.standby_id


@cache
def _gateways_on_duty() -> Select[str, str, bool, str | None, str, str]:
    active, standby = aliased(Machine), aliased(Machine)
    query = select(
        Customer.id,
        Customer.name,
        Customer.wants_standby,
        Customer.addresses_at,
        active.id,
        standby.id,
    ).where(Customer.state == CustomerState.READY)
    for each, duty in ((active, Duty.ACTIVE), (standby, Duty.STANDBY)):
        on_duty = (each.kind == MachineKind.GATEWAY) & (each.duty == duty)
        query = query.outerjoin(each, (each.customer_id == Customer.id) & on_duty)
    return query


def examine(db: Transaction) -> Iterator[Case]:
    silence_s = db.controller.hub.silence_s
    rows = db.execute(_gateways_on_duty()).all()
    for customer_id, name, wants_standby, addresses_at, active_id, standby_id in rows:
        symptoms = Symptoms(
            active_silence_s=silence_s(active_id) if active_id else math.inf,
            standby_silence_s=silence_s(standby_id) if standby_id else None,
            wants_standby=wants_standby,
            addresses_settled=addresses_at == active_id,
        )
        yield Case(customer_id, name, active_id, standby_id, symptoms)


def in_outage(cases: list[Case]) -> bool:
    return health.is_outage([case.symptoms.active_silence_s for case in cases])


def heal(controller: Controller) -> None:
    with controller.read() as db:
        cases = list(examine(db))
        frozen = is_frozen(db)
    outage = in_outage(cases)
    silent = (gateway for case in cases for gateway in case.silent_gateways)
    controller.hub.stragglers.look(silent, outage, time.monotonic())
    if outage or frozen:
        return
    # With standbys there are up to two gateways a customer, and each may need two tries.
    settling_s = SETTLING_S + 4 * len(cases) / RETURNS_PER_S
    for case in cases:
        remedy = health.diagnose(case.symptoms)
        if remedy and _is_due(controller, case, remedy, settling_s):
            _treat(controller, case, remedy)


def _is_due(controller: Controller, case: Case, remedy: Remedy, settling_s: float) -> bool:
    hub = controller.hub
    with controller.read() as db:
        lanes = {lane_of(remedy, case.customer_id), lane_of(Remedy.FAIL_OVER, case.customer_id)}
        if any(unfinished_in(db, lane) for lane in lanes):
            return False
        history = _history(db, case.customer_id)
        computers = db.scalars(
            select(Machine.id).filter_by(customer_id=case.customer_id, kind=MachineKind.COMPUTER)
        ).all()
    if not health.may_try(remedy, history):
        return False
    if remedy is Remedy.ADD_STANDBY and case.standby_id:
        return not hub.is_awaited(case.standby_id, settling_s)
    if remedy not in (Remedy.FAIL_OVER, Remedy.REPLACE) or case.active_id is None:
        return True
    if hub.is_awaited(case.active_id, settling_s):
        return False
    if _any_answers(controller, [each for each in computers if hub.is_connected(each)]):
        return health.may_replace_unlinked(case.symptoms.active_silence_s, history)
    return hub.silence_s(case.active_id) >= health.SUSPECT_S


def _any_answers(controller: Controller, computers: list[str]) -> bool:
    """A computer's link runs through its gateway, so an answer shows that traffic flows."""

    def answers(machine_id: str) -> bool:
        try:
            controller.hub.call(machine_id, Ping(), PROBE_TIMEOUT_S)
        except Refusal:
            return False
        return True

    freshest = sorted(computers, key=controller.hub.silence_s)[:PROBED_COMPUTERS]
    with ThreadPoolExecutor(PROBED_COMPUTERS) as threads:
        return any(threads.map(answers, freshest))


def _history(db: Transaction, customer_id: str) -> list[Attempt]:
    earlier = select(Operation).where(
        Operation.customer_id == customer_id,
        Operation.actor == CONTROLLER,
        Operation.kind.in_(list(Remedy)),
        Operation.finished_at > db.now - timedelta(days=1),
    )
    return [
        Attempt(
            Remedy(each.kind),
            (db.now - (each.finished_at or db.now)).total_seconds(),
            failed=each.state is not OperationState.DONE,
        )
        for each in db.scalars(earlier.order_by(Operation.number.desc()))
    ]


def _treat(controller: Controller, case: Case, remedy: Remedy) -> None:
    with controller.write() as db:
        # The probe took a moment, in which an operation may have changed the picture.
        now = next((each for each in examine(db) if each.customer_id == case.customer_id), None)
        if now and now.active_id == case.active_id and health.diagnose(now.symptoms) is remedy:
            start_remedy(db, CONTROLLER, db.get_one(Customer, case.customer_id), remedy)
