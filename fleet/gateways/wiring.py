from collections.abc import Iterator

from prometheus_client import Metric

from fleet.gateways import healing, routes
from fleet.gateways.health import SUSPECT_S
from fleet.metrics import gauge
from fleet.store.database import Transaction
from fleet.subject import Chore, Subject


def _troubles(db: Transaction) -> Iterator[str]:
    cases = list(healing.examine(db))
    if healing.in_outage(cases):
        yield "many gateways are silent at once, so healing has stopped; check the cloud"
    for case in cases:
        if case.symptoms.active_silence_s >= SUSPECT_S:
            yield f"{case.customer_name}'s gateway is silent"
        elif case.symptoms.wants_standby and case.symptoms.standby_silence_s is None:
            yield f"{case.customer_name} has no standby gateway at the moment"


def _metrics(db: Transaction) -> Iterator[Metric]:
    cases = list(healing.examine(db))
    silent = sum(case.symptoms.active_silence_s >= SUSPECT_S for case in cases)
    yield gauge("fleet_gateways_silent", "Customers whose gateway is silent.", [], [[silent]])
    halted = healing.in_outage(cases)
    yield gauge("fleet_healing_halted", "1 while many gateways are silent at once.", [], [[halted]])


subject = Subject(
    routers=[routes.router],
    # Not marked as automation: a frozen controller still has to notice an outage.
    chores=[Chore(healing.heal, 0.5)],
    troubles=[_troubles],
    metrics=[_metrics],
)
