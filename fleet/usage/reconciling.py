"""Finds the spending that no computer reported.

A call whose cost never came is looked up by its generation id. After each session, the key's total
at OpenRouter is also compared with ours, and a surplus is booked as unexplained. That entry
shrinks again if a late report explains it, so nothing is counted twice.
"""

import logging
from datetime import timedelta

from sqlalchemy import select, update

from core.errors import Refusal
from fleet.controller import Controller
from fleet.store.database import Transaction
from fleet.usage import ledger
from fleet.usage.provider import management, with_key
from fleet.usage.tables import Account, Charge, ModelKey
from fleet.work.activity import open_session
from fleet.work.tables import WorkSession

# OpenRouter writes a cancelled call down late, so one look is not enough.
CALL_LOOKS = tuple(timedelta(seconds=s) for s in (2, 5, 15, 60, 300, 1800, 7200))
TOTAL_LOOKS = tuple(timedelta(seconds=s) for s in (5, 120, 3600))
RETRY = timedelta(minutes=1)
# Totals are floating-point sums; a smaller difference is their rounding.
ROUNDING_NANO = 1_000

log = logging.getLogger(__name__)


def look_soon(db: Transaction, session_id: str, key_hash: str | None) -> None:
    unsettled = (Charge.session_id == session_id, Charge.look_at.is_not(None))
    db.execute(update(Charge).where(*unsettled).values(look_at=db.now))
    if key_hash and (key := db.get(ModelKey, key_hash)):
        key.look_at, key.looks, key.last_session_id = db.now + TOTAL_LOOKS[0], 1, session_id


def reconcile(controller: Controller) -> None:
    with controller.read() as db:
        charges = db.scalars(select(Charge).where(Charge.look_at <= db.now)).all()
    for charge in charges:
        _look_up(controller, charge)
    with controller.read() as db:
        keys = db.scalars(select(ModelKey).where(ModelKey.look_at <= db.now)).all()
    for key in keys:
        try:
            compare_total(controller, key)
        except Refusal as error:
            log.warning("cannot read the total of %s's key: %s", key.employee_id, error)
            with controller.write() as db:
                db.execute(update(ModelKey).filter_by(hash=key.hash).values(look_at=db.now + RETRY))


def _look_up(controller: Controller, unsettled: Charge) -> None:
    with controller.read() as db:
        key = db.scalar(select(ModelKey).filter_by(hash=unsettled.key_hash))
    found = None
    if key and unsettled.generation_id:
        provider = with_key(controller, controller.vault.unseal(key.sealed))
        try:
            found = provider.generation(unsettled.generation_id)
        except Refusal as error:
            log.warning("cannot look up a call of %s: %s", unsettled.session_id, error)
    with controller.write() as db:
        charge = db.get(Charge, (unsettled.session_id, unsettled.call_id))
        if charge is None or charge.look_at is None:
            return
        if found:
            tokens = (found.tokens_in, found.tokens_out)
            ledger.settle(db, charge, ledger.to_nano(found.cost_usd), tokens)
            db.execute(update(ModelKey).filter_by(hash=charge.key_hash).values(look_at=db.now))
        elif key and charge.looks < len(CALL_LOOKS):
            charge.look_at, charge.looks = db.now + CALL_LOOKS[charge.looks], charge.looks + 1
        else:
            charge.look_at = None


def compare_total(controller: Controller, asked: ModelKey) -> None:
    billed_usd = management(controller).total_usd(asked.hash)
    with controller.write() as db:
        if (key := db.get(ModelKey, asked.hash)) is None:
            return
        # During a session the provider is always ahead of the reports. Its end brings a new look.
        if billed_usd is None or open_session(db, key.employee_id):
            key.look_at = None
            if billed_usd is None and not key.revoked:
                # Deleted behind our back, or replaced since a backup: the employee needs a new one.
                key.revoked = db.get_one(Account, key.employee_id).key_requested = True
            return
        _book_surplus(db, key, ledger.to_nano(billed_usd))
        if key.look_at and key.look_at <= db.now:
            more = key.looks < len(TOTAL_LOOKS)
            key.look_at = db.now + TOTAL_LOOKS[key.looks] if more else None
            key.looks += 1


def _book_surplus(db: Transaction, key: ModelKey, billed_nano: int) -> None:
    surplus = billed_nano - key.booked_nano_usd
    if surplus > ROUNDING_NANO and key.last_session_id:
        session = db.get_one(WorkSession, key.last_session_id)
        entry = db.get(Charge, (session.id, ledger.UNEXPLAINED))
        entry = entry or ledger.open_charge(db, session, ledger.UNEXPLAINED, "")
        ledger.settle(db, entry, (entry.nano_usd or 0) + surplus)
    elif surplus < -ROUNDING_NANO:
        entries = select(Charge).filter_by(
            employee_id=key.employee_id, key_hash=key.hash, call_id=ledger.UNEXPLAINED
        )
        for entry in db.scalars(entries.order_by(Charge.day.desc())).all():
            explained = min(-surplus, entry.nano_usd or 0)
            ledger.settle(db, entry, (entry.nano_usd or 0) - explained)
            surplus += explained
