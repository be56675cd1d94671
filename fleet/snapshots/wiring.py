from collections import Counter
from collections.abc import Iterator

from prometheus_client import Metric
from sqlalchemy import select

from fleet.metrics import gauge
from fleet.signals import RestoredFromBackup
from fleet.snapshots import routes
from fleet.snapshots.expiry import delete_expired
from fleet.snapshots.quota import SnapshotSettings, room
from fleet.snapshots.reconciling import adopt_later_snapshots, settle_orphans, start_adopting
from fleet.snapshots.tables import Snapshot
from fleet.store.database import Transaction
from fleet.subject import Chore, Subject
from snapshots.retention import Purpose


def _metrics(db: Transaction) -> Iterator[Metric]:
    counts = Counter(dict.fromkeys(Purpose, 0))
    counts.update(db.scalars(select(Snapshot.purpose)))
    yield gauge("fleet_snapshots", "Snapshots of computers.", ["purpose"], counts.items())
    free = [[room(db, Purpose.MOVE)]]
    yield gauge("fleet_snapshot_room", "Snapshots left in the quota, less the reserve.", [], free)


subject = Subject(
    routers=[routes.router],
    settings=[SnapshotSettings],
    chores=[
        Chore(delete_expired, 300, automation=True),
        Chore(settle_orphans, 300),
        Chore(adopt_later_snapshots, 600),
    ],
    signal_handlers={RestoredFromBackup: [start_adopting]},
    metrics=[_metrics],
)
