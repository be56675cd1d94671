import time
from collections.abc import Iterator

from prometheus_client import Metric

from fleet.controller import Controller
from fleet.images import routes
from fleet.images.catalogue import latest_promotion
from fleet.images.promotion import advance
from fleet.images.tables import PromotionState
from fleet.metrics import gauge
from fleet.moves.replacing import MOVES_TOPIC
from fleet.signals import TermsSet
from fleet.store.database import Transaction
from fleet.subject import Chore, Subject

ABANDONED_AFTER_S = 24 * 3600


def _delete_abandoned_disks(controller: Controller) -> None:
    for path in controller.files("disks").iterdir():
        # The age of a file is the file system's matter, not the calendar's.
        if path.stat().st_mtime < time.time() - ABANDONED_AFTER_S:
            path.unlink()


def _look_again(db: Transaction, _: TermsSet) -> None:
    """New shifts may have opened the employee's window."""
    db.announce(MOVES_TOPIC)


def _troubles(db: Transaction) -> Iterator[str]:
    if (promotion := latest_promotion(db)) and promotion.state is PromotionState.HALTED:
        yield f"the promotion of image {promotion.version} is halted: {promotion.reason}"


def _metrics(db: Transaction) -> Iterator[Metric]:
    promotion = latest_promotion(db)
    rows = [(state, promotion is not None and promotion.state is state) for state in PromotionState]
    yield gauge("fleet_promotion", "1 for the state of the latest promotion.", ["state"], rows)


subject = Subject(
    routers=[routes.router],
    chores=[
        Chore(advance, 30, MOVES_TOPIC, automation=True),
        Chore(_delete_abandoned_disks, 3600),
    ],
    signal_handlers={TermsSet: [_look_again]},
    troubles=[_troubles],
    metrics=[_metrics],
)
