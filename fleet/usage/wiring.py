from collections.abc import Iterator

from prometheus_client import Metric
from prometheus_client.core import GaugeMetricFamily
from sqlalchemy import func, select, update

from core.link.work import ModelSpend
from fleet.signals import EmployeeKeysRevoked, EmployeeResumed, RestoredFromBackup, TermsSet
from fleet.sites.grants import Grant
from fleet.store.database import Transaction
from fleet.subject import Chore, Subject
from fleet.usage import keys, ledger, overheads, reconciling, routes
from fleet.usage.provider import site_of
from fleet.usage.settings import MANAGEMENT_KEY, ModelSettings, Prices
from fleet.usage.tables import Account, Charge, DailyUsage, ModelKey


def _terms_set(db: Transaction, signal: TermsSet) -> None:
    if signal.hiring:
        ledger.open_account(db, signal.employee)
    elif signal.terms.cap_usd is not None:
        db.announce(keys.KEYS_TOPIC)


def _resumed(db: Transaction, signal: EmployeeResumed) -> None:
    if keys.key_of(db, signal.employee.id) is None:
        db.announce(keys.KEYS_TOPIC)


def _keys_revoked(db: Transaction, signal: EmployeeKeysRevoked) -> None:
    keys.revoke(db, signal.employee.id)


def _restored(db: Transaction, _: RestoredFromBackup) -> None:
    # What was spent since the backup shows in the keys' totals.
    db.execute(update(ModelKey).values(look_at=db.now))


def _grants(db: Transaction, _: str) -> Iterator[Grant]:
    if site := site_of(db.controller.settings.table(ModelSettings).endpoint):
        yield Grant(site, "the model gateway", daemon_only=True)


def _troubles(db: Transaction) -> Iterator[str]:
    problems = select(Account.key_problem, func.count()).where(Account.key_problem.is_not(None))
    for problem, count in db.execute(problems.group_by(Account.key_problem)):
        yield f"the model key of {count} employee(s) is amiss: {problem}"


def _metrics(db: Transaction) -> Iterator[Metric]:
    spent = GaugeMetricFamily("fleet_month_spend_usd", "Spent in this UTC month.", labels=["on"])
    columns = {"models": DailyUsage.models_nano_usd, "computers": DailyUsage.computer_nano_usd}
    for label, column in columns.items():
        total = db.scalar(select(func.sum(column)).where(DailyUsage.day >= ledger.this_month(db)))
        spent.add_metric([label], int(total or 0) / ledger.NANO)
    yield spent
    counts = {
        "fleet_model_calls_unsettled": ("Calls of unknown cost.", Charge.look_at.is_not(None)),
        "fleet_model_key_problems": ("Keys that are amiss.", Account.key_problem.is_not(None)),
    }
    for name, (meaning, condition) in counts.items():
        yield GaugeMetricFamily(name, meaning, db.scalar(select(func.count()).where(condition)))


subject = Subject(
    routers=[routes.router],
    settings=[ModelSettings, Prices],
    secrets={MANAGEMENT_KEY: "OpenRouter's management key, which makes each employee's own key"},
    reports={ModelSpend: ledger.take_spend},
    signal_handlers={
        TermsSet: [_terms_set],
        RestoredFromBackup: [_restored],
        EmployeeResumed: [_resumed],
        EmployeeKeysRevoked: [_keys_revoked],
    },
    customer_cleanups=[keys.delete_customers_keys],
    chores=[
        Chore(keys.keep_keys, every_s=15, topic=keys.KEYS_TOPIC),
        Chore(reconciling.reconcile, every_s=2),
        Chore(ledger.charge_computers, every_s=60),
        Chore(overheads.charge_overheads, every_s=60),
    ],
    site_grants=[_grants],
    troubles=[_troubles],
    metrics=[_metrics],
)
