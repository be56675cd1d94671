"""Each employee's own OpenRouter key: made, kept at its cap, and revoked.

The tables say what should be; a chore makes OpenRouter agree, and may be killed at any point.
"""

import logging
from dataclasses import dataclass

from sqlalchemy import and_, exists, or_, select, update

from core.errors import Refusal
from fleet.controller import Controller
from fleet.customers.tables import Customer, CustomerState
from fleet.employees.tables import Employee, EmployeeState
from fleet.journal.chain import CONTROLLER, record
from fleet.store.database import Transaction
from fleet.usage import reconciling
from fleet.usage.provider import management
from fleet.usage.tables import Account, ModelKey

KEYS_TOPIC = "model-keys"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class KeyReady:
    employee: Employee


def key_of(db: Transaction, employee_id: str) -> ModelKey | None:
    return db.scalar(select(ModelKey).filter_by(employee_id=employee_id, revoked=False))


def why_unusable(db: Transaction, employee: Employee) -> str | None:
    key = key_of(db, employee.id)
    if key and key.limit_usd >= employee.cap_usd:
        return None
    waiting = "its model key's limit is being raised" if key else "its model key is being made"
    problem = db.get_one(Account, employee.id).key_problem
    return f"{waiting} ({problem})" if problem else waiting


def revoke(db: Transaction, employee_id: str) -> None:
    db.execute(update(ModelKey).filter_by(employee_id=employee_id).values(revoked=True))
    db.announce(KEYS_TOPIC)


def _wants_a_key(employee: Employee) -> bool:
    return employee.state is EmployeeState.EMPLOYED and (
        employee.customer.state is not CustomerState.DELETING
    )


def keep_keys(controller: Controller) -> None:
    own = ModelKey.employee_id == Employee.id
    wanted = and_(
        Employee.state == EmployeeState.EMPLOYED, Customer.state != CustomerState.DELETING
    )
    amiss = or_(
        Account.key_requested,
        exists().where(own, or_(ModelKey.revoked, ModelKey.limit_usd != Employee.cap_usd)),
        and_(wanted, ~exists().where(own)),
    )
    with controller.read() as db:
        due = db.scalars(select(Employee.id).join(Customer).join(Account).where(amiss)).all()
    for employee_id in due:
        try:
            _put_right(controller, employee_id)
        except Refusal as error:
            _note_problem(controller, employee_id, str(error))


def _note_problem(controller: Controller, employee_id: str, problem: str) -> None:
    with controller.write() as db:
        account = db.get(Account, employee_id)
        if account and account.key_problem != problem:
            log.warning("the model key of %s: %s", employee_id, problem)
            account.key_problem = problem


def _put_right(controller: Controller, employee_id: str) -> None:
    _delete_unwanted(controller, employee_id)
    with controller.read() as db:
        employee, key = db.get(Employee, employee_id), key_of(db, employee_id)
    if employee is None:
        return
    if key is None and _wants_a_key(employee):
        _create(controller, employee)
    elif key and key.limit_usd != employee.cap_usd:
        management(controller).set_limit(key.hash, employee.cap_usd)
        with controller.write() as db:
            db.execute(update(ModelKey).filter_by(hash=key.hash).values(limit_usd=employee.cap_usd))
            _ready(db, employee_id)


def _ready(db: Transaction, employee_id: str) -> None:
    if account := db.get(Account, employee_id):
        account.key_requested, account.key_problem = False, None
        db.signal(KeyReady(db.get_one(Employee, employee_id)))


def _key_name(controller: Controller, employee_id: str) -> str:
    return f"fleet-{controller.fleet_id}-{employee_id}"


def _create(controller: Controller, employee: Employee) -> None:
    provider = management(controller)
    with controller.write() as db:
        db.execute(update(Account).filter_by(employee_id=employee.id).values(key_requested=True))
    made = provider.create_key(_key_name(controller, employee.id), employee.cap_usd)
    with controller.write() as db:
        still = db.get(Employee, employee.id)
        if still and _wants_a_key(still) and key_of(db, employee.id) is None:
            sealed = controller.vault.seal(made.secret)
            limit = employee.cap_usd
            db.add(ModelKey(hash=made.hash, employee_id=still.id, sealed=sealed, limit_usd=limit))
            record(db, CONTROLLER, "model-key.create", still.customer_id, still.full_name)
            _ready(db, still.id)
            return
    provider.delete_key(made.hash)


def _delete_unwanted(controller: Controller, employee_id: str) -> None:
    with controller.read() as db:
        account = db.get(Account, employee_id)
        known = db.scalars(select(ModelKey).filter_by(employee_id=employee_id)).all()
    for key in known:
        if key.revoked:
            reconciling.compare_total(controller, key)
            management(controller).delete_key(key.hash)
            with controller.write() as db:
                if (row := db.get(ModelKey, key.hash)) is not None:
                    db.delete(row)
                    owner = db.get_one(Employee, employee_id)
                    record(db, CONTROLLER, "model-key.revoke", owner.customer_id, owner.full_name)
    if account and account.key_requested:
        # A key's secret is shown once, so one whose reply was lost is of no use.
        provider = management(controller)
        named = provider.hashes_named(_key_name(controller, employee_id))
        for stray in set(named) - {key.hash for key in known}:
            provider.delete_key(stray)
        with controller.write() as db:
            db.execute(
                update(Account).filter_by(employee_id=employee_id).values(key_requested=False)
            )


def delete_customers_keys(controller: Controller, customer_id: str) -> None:
    with controller.write() as db:
        employee_ids = db.scalars(select(Employee.id).filter_by(customer_id=customer_id)).all()
        for employee_id in employee_ids:
            revoke(db, employee_id)
    for employee_id in employee_ids:
        _delete_unwanted(controller, employee_id)
