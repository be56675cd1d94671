"""What each employee has spent, and its monthly cap. Days and months are UTC, like OpenRouter's."""

import calendar
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import islice

from sqlalchemy import ColumnElement, func, select

from core.errors import Refusal
from core.link.work import ModelSpend
from fleet.controller import Controller
from fleet.employees.tables import Employee, EmployeeState
from fleet.events.publish import tell_manager
from fleet.machines.lookup import push_to_computers
from fleet.machines.tables import Machine
from fleet.store.base import new_id
from fleet.store.database import Transaction
from fleet.usage.tables import Account, Charge, DailyUsage, ModelKey
from fleet.work.tables import SessionState, WorkSession

NANO = 1_000_000_000
UNEXPLAINED = "(unexplained)"
MAX_CALL_USD = 10_000
MAX_CALL_TOKENS = 1_000_000_000
# A stream may run this long before its cost is looked up while the session is still open.
LONGEST_CALL = timedelta(minutes=10)
ACCOUNTS_A_TRANSACTION = 20


def to_nano(usd: float) -> int:
    return round(usd * NANO)


def this_month(db: Transaction) -> date:
    return db.now.date().replace(day=1)


def spent_nano(db: Transaction, employee_id: str) -> int:
    total = func.sum(DailyUsage.models_nano_usd + DailyUsage.computer_nano_usd)
    rows = (DailyUsage.employee_id == employee_id, DailyUsage.day >= this_month(db))
    return int(db.scalar(select(total).where(*rows)) or 0)


def _is_exhausted(db: Transaction, employee: Employee) -> bool:
    account = db.get_one(Account, employee.id)
    same_month = account.exhausted_month == this_month(db)
    return same_month and employee.cap_usd <= (account.exhausted_cap_usd or 0)


def at_cap(db: Transaction, employee: Employee) -> bool:
    return _is_exhausted(db, employee) or spent_nano(db, employee.id) >= to_nano(employee.cap_usd)


def mark_exhausted(db: Transaction, employee: Employee) -> None:
    if not _is_exhausted(db, employee):
        account = db.get_one(Account, employee.id)
        account.exhausted_month, account.exhausted_cap_usd = this_month(db), employee.cap_usd
        text = (
            f"{employee.name} has reached its monthly cap of ${employee.cap_usd:,.2f}. "
            "It rests until the next month, or until a person raises the cap."
        )
        tell_manager(db, employee, "cap-reached", text)


@dataclass(frozen=True)
class Totals:
    nano_usd: int
    calls: int
    unsettled_calls: int
    tokens_in: int
    tokens_out: int

    @property
    def models_usd(self) -> float:
        return self.nano_usd / NANO


def charge_sums() -> tuple[ColumnElement[int], ...]:
    """The columns of `Totals`, in order."""
    return (
        func.coalesce(func.sum(Charge.nano_usd), 0),
        func.count().filter(Charge.call_id != UNEXPLAINED),
        func.count(Charge.look_at),
        func.coalesce(func.sum(Charge.tokens_in), 0),
        func.coalesce(func.sum(Charge.tokens_out), 0),
    )


def session_totals(db: Transaction, session_id: str) -> Totals:
    sums = db.execute(select(*charge_sums()).where(Charge.session_id == session_id)).one()
    return Totals(*map(int, sums))


def budget_usd(db: Transaction, employee: Employee, session_id: str) -> float:
    """What a session may spend on its own model calls, counted from its start."""
    own = (Charge.session_id == session_id, Charge.key_hash.is_not(None))
    own_nano = int(db.scalar(select(func.sum(Charge.nano_usd)).where(*own)) or 0)
    spent_by_others = spent_nano(db, employee.id) - own_nano
    return max(0, to_nano(employee.cap_usd) - spent_by_others) / NANO


def _daily(db: Transaction, employee_id: str, day: date) -> DailyUsage:
    if (row := db.get(DailyUsage, (employee_id, day))) is None:
        zeros = ("models_nano_usd", "computer_nano_usd", "calls", "tokens_in", "tokens_out")
        db.add(row := DailyUsage(employee_id=employee_id, day=day, **dict.fromkeys(zeros, 0)))
    return row


def _check_cap(db: Transaction, employee: Employee) -> None:
    if spent_nano(db, employee.id) >= to_nano(employee.cap_usd):
        mark_exhausted(db, employee)


def open_charge(db: Transaction, session: WorkSession, call_id: str, model: str) -> Charge:
    charge = Charge(
        session_id=session.id,
        call_id=call_id,
        employee_id=session.employee_id,
        key_hash=session.key_hash,
        day=db.now.date(),
        model=model,
        tokens_in=0,
        tokens_out=0,
    )
    db.add(charge)
    _daily(db, charge.employee_id, charge.day).calls += call_id != UNEXPLAINED
    return charge


def settle(
    db: Transaction, charge: Charge, nano_usd: int, tokens: tuple[int, int] = (0, 0)
) -> None:
    day = _daily(db, charge.employee_id, charge.day)
    change = nano_usd - (charge.nano_usd or 0)
    day.models_nano_usd += change
    if charge.key_hash and (key := db.get(ModelKey, charge.key_hash)):
        key.booked_nano_usd += change
    day.tokens_in += tokens[0] - charge.tokens_in
    day.tokens_out += tokens[1] - charge.tokens_out
    charge.nano_usd, charge.look_at = nano_usd, None
    charge.tokens_in, charge.tokens_out = tokens
    _check_cap(db, db.get_one(Employee, charge.employee_id))


def take_spend(db: Transaction, machine: Machine, spend: ModelSpend) -> None:
    session = db.get(WorkSession, spend.session_id)
    tokens = (spend.prompt_tokens, spend.completion_tokens)
    if session is None or session.machine_id != machine.id:
        raise Refusal("the session is not this machine's")
    if not (0 <= (spend.cost_usd or 0) <= MAX_CALL_USD and min(tokens) >= 0) or (
        max(tokens) > MAX_CALL_TOKENS or spend.call_id == UNEXPLAINED
    ):
        raise Refusal("no model call has such figures")
    charge = db.get(Charge, (session.id, spend.call_id[:100]))
    charge = charge or open_charge(db, session, spend.call_id[:100], spend.model[:200])
    charge.generation_id = (spend.generation_id or "")[:200] or charge.generation_id
    is_open = session.state is SessionState.OPEN
    if spend.cost_usd is not None:
        settle(db, charge, to_nano(spend.cost_usd), tokens)
    elif charge.nano_usd is None and charge.generation_id:
        charge.look_at = db.now + (LONGEST_CALL if is_open else timedelta(0))
    # What was booked as unexplained may have been this very call.
    if not is_open and (key := db.get(ModelKey, session.key_hash)):
        key.look_at = db.now


def charge_service(db: Transaction, session_id: str, service: str, usd: float) -> None:
    """A model call that the controller made for a session, on a key of its own."""
    session = db.get_one(WorkSession, session_id)
    charge = open_charge(db, session, new_id("svc"), service)
    charge.key_hash = None
    settle(db, charge, to_nano(usd))
    push_to_computers(db, session.employee_id)


def day_price_nano(monthly_usd: float, day: date) -> int:
    """A month's days add up to exactly its price."""
    days = calendar.monthrange(day.year, day.month)[1]
    price = to_nano(monthly_usd)
    return price * day.day // days - price * (day.day - 1) // days


def open_account(db: Transaction, employee: Employee) -> None:
    yesterday = db.now.date() - timedelta(days=1)
    db.add(account := Account(employee_id=employee.id, computer_charged_through=yesterday))
    _charge_computer(db, account)


def _charge_computer(db: Transaction, account: Account) -> None:
    """Each day that has begun is charged, also while paused: the computer is still there."""
    employee = db.get_one(Employee, account.employee_id)
    tier = db.controller.settings.tiers.get(employee.tier)
    while account.computer_charged_through < db.now.date():
        day = account.computer_charged_through = account.computer_charged_through + timedelta(
            days=1
        )
        if tier and employee.state is not EmployeeState.OFFBOARDED:
            price = day_price_nano(tier.computer_usd_per_month, day)
            _daily(db, employee.id, day).computer_nano_usd += price
    if employee.state is EmployeeState.EMPLOYED:
        _check_cap(db, employee)


def charge_computers(controller: Controller) -> None:
    with controller.read() as db:
        behind = Account.computer_charged_through < db.now.date()
        due = iter(db.scalars(select(Account.employee_id).where(behind)).all())
    # Small transactions, so that a message sent at midnight does not wait for the whole fleet.
    while batch := list(islice(due, ACCOUNTS_A_TRANSACTION)):
        with controller.write() as db:
            for account in db.scalars(select(Account).where(Account.employee_id.in_(batch))).all():
                _charge_computer(db, account)
