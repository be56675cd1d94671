"""What a customer costs besides its employees: gateways, its address and snapshots.

These count towards no cap. Each day is charged for the most that the customer held in it.
"""

from datetime import timedelta

from sqlalchemy import func, select

from core.link.bootstrap import MachineKind
from fleet.controller import Controller
from fleet.customers.tables import Customer
from fleet.employees.tables import Employee
from fleet.machines.tables import Duty, Machine
from fleet.snapshots.tables import Snapshot
from fleet.store.database import Transaction
from fleet.usage.ledger import day_price_nano
from fleet.usage.settings import Prices
from fleet.usage.tables import DailyOverhead


def charge_overheads(controller: Controller) -> None:
    prices = controller.settings.table(Prices)
    with controller.read() as db:
        today = db.now.date()
        gateways = db.execute(
            select(Machine.customer_id, func.count())
            .where(Machine.kind == MachineKind.GATEWAY, Machine.duty != Duty.SPARE)
            .group_by(Machine.customer_id)
        ).all()
        sizes = select(Employee.customer_id, func.sum(Snapshot.size_gb)).join(Snapshot)
        stored_gb = dict(db.execute(sizes.group_by(Employee.customer_id)).all())
        charged = {
            row.customer_id: row for row in db.scalars(select(DailyOverhead).filter_by(day=today))
        }
    for customer_id, count in gateways:
        gateways_usd = count * prices.gateway_usd_per_month + prices.address_usd_per_month
        snapshots_usd = (stored_gb.get(customer_id) or 0) * prices.snapshot_usd_per_gb_month
        row = charged.get(customer_id)
        if (
            row is None
            or row.gateways_nano_usd < day_price_nano(gateways_usd, today)
            or row.snapshots_nano_usd < day_price_nano(snapshots_usd, today)
        ):
            with controller.write() as db:
                if db.get(Customer, customer_id):
                    _charge(db, customer_id, gateways_usd, snapshots_usd)


def _charge(db: Transaction, customer_id: str, gateways_usd: float, snapshots_usd: float) -> None:
    """Days that the controller missed are charged at the present monthly rates."""
    today = db.now.date()
    last = db.scalar(select(func.max(DailyOverhead.day)).filter_by(customer_id=customer_id))
    for days_ago in range(max(1, (today - (last or today)).days)):
        day = today - timedelta(days=days_ago)
        row = db.get(DailyOverhead, (customer_id, day)) or DailyOverhead(
            customer_id=customer_id, day=day, gateways_nano_usd=0, snapshots_nano_usd=0
        )
        row.gateways_nano_usd = max(row.gateways_nano_usd, day_price_nano(gateways_usd, day))
        row.snapshots_nano_usd = max(row.snapshots_nano_usd, day_price_nano(snapshots_usd, day))
        db.add(row)
