"""Rollouts, their targets, and which machines they concern."""

from collections.abc import Sequence

from sqlalchemy import ColumnElement, and_, bindparam, or_, select

from core.errors import Refusal
from fleet.customers.tables import Customer
from fleet.employees.tables import Employee
from fleet.errors import NotFound
from fleet.machines.tables import Duty, Machine
from fleet.releases.shelf import keyring
from fleet.rollouts.tables import Rollout, Stage, Target
from fleet.store.answers import once_per_read
from fleet.store.database import Transaction
from updater.versions import rank

ROLLOUTS_TOPIC = "rollouts"

IN_SERVICE: ColumnElement[bool] = and_(
    Machine.duty != Duty.SPARE, ~Machine.revoked, ~Machine.retiring, Machine.version.is_not(None)
)
_COVERING = (
    select(Rollout)
    .where(or_(Rollout.customer_id.is_(None), Rollout.customer_id == bindparam("customer")))
    .order_by(Rollout.id.desc())
    .limit(50)
)


def latest_rollout(db: Transaction) -> Rollout | None:
    return db.scalar(select(Rollout).order_by(Rollout.id.desc()).limit(1))


def require_rollout(db: Transaction) -> Rollout:
    if (rollout := latest_rollout(db)) is None:
        raise NotFound("there has been no rollout; begin one with `fleet rollout start VERSION`")
    return rollout


@once_per_read
def rollouts_covering(db: Transaction, customer_id: str) -> Sequence[Rollout]:
    """Newest first."""
    return db.scalars(_COVERING, {"customer": customer_id}).all()


def targets_of(db: Transaction, rollout: Rollout, *stages: Stage) -> Sequence[Target]:
    query = select(Target).where(Target.rollout_id == rollout.id).order_by(Target.name)
    return db.scalars(query.where(Target.stage.in_(stages)) if stages else query).all()


def is_behind(db: Transaction, running: str | None, version: str) -> bool:
    if running is None or running == version:
        return False
    try:
        return rank(running) < rank(version) or running in keyring(db).disowned
    except Refusal:  # A machine may say anything.
        return False


def add_targets(db: Transaction, rollout: Rollout, machines: Sequence[Machine]) -> list[Target]:
    if not machines:
        return []
    customers = dict(db.execute(select(Customer.id, Customer.name)).all())
    employees = dict(db.execute(select(Employee.id, Employee.name)).all())
    targets = [
        Target(
            rollout_id=rollout.id,
            machine_id=machine.id,
            customer_id=machine.customer_id,
            kind=machine.kind,
            name=customers[machine.customer_id]
            + (
                f"/{employees[machine.employee_id]}"
                if machine.employee_id
                else f" gateway {machine.id}"
            ),
            stage=Stage.PENDING,
            since=rollout.started_at,
        )
        for machine in machines
    ]
    db.add_all(targets)
    return targets
