"""Promoting an image: its moves start in waves, each in its window, as the quotas allow."""

from contextlib import suppress

from sqlalchemy import func, select, update

from fleet.cloud.errors import QuotaSpent
from fleet.controller import Controller
from fleet.employees.tables import Employee
from fleet.errors import Conflict
from fleet.images.availability import availabilities
from fleet.images.catalogue import latest_promotion
from fleet.images.standing import Assessment, assess_all
from fleet.images.tables import Promotion, PromotionState
from fleet.journal.chain import CONTROLLER, record
from fleet.machines.images import CURRENT_IMAGE
from fleet.moves.move import accept_move
from fleet.moves.replacing import MOVES_TOPIC
from fleet.moves.settings import MoveSettings
from fleet.moves.tables import Move, MoveState
from fleet.rollouts.waves import Action, Member, Standing, judge
from fleet.snapshots.quota import room
from fleet.store.database import Transaction
from fleet.store.facts import write_fact
from snapshots.retention import Purpose


def _last_move_number(db: Transaction) -> int:
    return db.scalar(select(func.max(Move.number))) or 0


def promote(db: Transaction, actor: str, version: str) -> Promotion:
    """It takes the place of any earlier promotion, whose running moves still finish."""
    last = _last_move_number(db)
    promotion = Promotion(
        version=version,
        started_at=db.now,
        after_move=last,
        forgiven_move=last,
    )
    db.add(promotion)
    record(db, actor, "image.promote", None, promotion.version)
    db.announce(MOVES_TOPIC)
    return promotion


def set_state(
    db: Transaction, actor: str, promotion: Promotion, state: PromotionState, reason: str = ""
) -> None:
    if promotion.state is PromotionState.HALTED and state is PromotionState.RUNNING:
        promotion.forgiven_move = _last_move_number(db)
    promotion.state, promotion.reason, promotion.wave = state, reason or None, []
    promotion.ended_at = db.now if state is PromotionState.DONE else None
    record(db, actor, f"promotion.{state}", None, promotion.version)
    db.announce(MOVES_TOPIC)


def advance(controller: Controller) -> None:
    # The survey is slow for a large fleet, so it does not take the writers' turn.
    with controller.read() as db:
        seen = latest_promotion(db)
        if seen is None or seen.state is not PromotionState.RUNNING:
            return
        staff = assess_all(db, seen)
    with controller.write() as db:
        promotion = latest_promotion(db)
        assert promotion
        facts = (promotion.number, promotion.state, promotion.forgiven_move)
        if facts == (seen.number, seen.state, seen.forgiven_move):
            _act(db, promotion, staff)


def _act(db: Transaction, promotion: Promotion, staff: list[Assessment]) -> None:
    verdict = judge([Member(each.employee.id, each.standing) for each in staff])
    if verdict.action is Action.HALT:
        first = next(each for each in staff if each.standing is Standing.FAILED)
        reason = f"{first.employee.full_name}: {first.why}"
        set_state(db, CONTROLLER, promotion, PromotionState.HALTED, reason)
        return
    proofs = [each.move for each in staff if each.standing is Standing.PROVEN and each.move]
    if fresh := [move.id for move in proofs if not move.proven]:
        db.execute(update(Move).where(Move.id.in_(fresh)).values(proven=True))
    if proofs or verdict.action is Action.FINISH:
        write_fact(db, CURRENT_IMAGE, promotion.version)
    if verdict.action is Action.FINISH:
        set_state(db, CONTROLLER, promotion, PromotionState.DONE)
        return
    ready = {each.employee.id for each in staff if each.standing is Standing.PENDING}
    wave = [member for member in promotion.wave if member in ready] or list(verdict.wave)
    promotion.wave = [member for member in wave if not _start(db, promotion, member)]


def _start(db: Transaction, promotion: Promotion, employee_id: str) -> bool:
    running = db.scalars(select(func.count()).where(Move.state == MoveState.RUNNING)).one()
    if running >= db.controller.settings.table(MoveSettings).at_once or not room(db, Purpose.MOVE):
        return False
    employee = db.get(Employee, employee_id)
    if employee is None or availabilities(db, Employee.id == employee_id)[employee_id].hindrance:
        return False
    # The network may be full until another of its moves ends.
    with suppress(QuotaSpent, Conflict), db.begin_nested():
        accept_move(db, CONTROLLER, employee, promotion.version)
        return True
    return False
