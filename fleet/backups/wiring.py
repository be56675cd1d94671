import tempfile
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path

from fastapi.responses import StreamingResponse
from prometheus_client import Metric

from fleet.backups.names import SECRET_KEY_FILE
from fleet.backups.taking import BackupSettings, backed_up_at, backup_age, take_backup, take_if_due
from fleet.metrics import gauge
from fleet.routing import Operator, TheController, api_router
from fleet.store.database import Transaction
from fleet.subject import Chore, Subject

CHUNK_BYTES = 1024 * 1024

router = api_router("backups")


@router.get(
    "/backup",
    response_class=StreamingResponse,
    responses={200: {"content": {"application/octet-stream": {}}}},
)
def download_backup(controller: TheController, caller: Operator) -> StreamingResponse:
    """A new backup. It is of use only to the holder of the backup key."""
    with tempfile.TemporaryDirectory(dir=controller.files("backup")) as scratch:
        take_backup(controller, path := Path(scratch, "backup"), caller.actor)
        headers = {"Content-Length": str(path.stat().st_size)}
        file = path.open("rb")
    if (controller.folder / SECRET_KEY_FILE).exists():
        headers["Fleet-Backup-Key"] = "on the controller"

    def chunks() -> Iterator[bytes]:
        with file:
            yield from iter(lambda: file.read(CHUNK_BYTES), b"")

    return StreamingResponse(chunks(), headers=headers, media_type="application/octet-stream")


def _interval(db: Transaction) -> timedelta:
    return timedelta(hours=db.controller.settings.table(BackupSettings).every_hours)


def _troubles(db: Transaction) -> Iterator[str]:
    if (age := backup_age(db)) > 2 * _interval(db):
        hours = age // timedelta(hours=1)
        yield f"no scheduled backup for {hours} hours; the controller's log says why"


def _metrics(db: Transaction) -> Iterator[Metric]:
    meaning = "The last scheduled backup or, before the first, the start of the schedule."
    last = [[backed_up_at(db).timestamp()]]
    yield gauge("fleet_backup_last_success_timestamp_seconds", meaning, [], last)
    interval = [[_interval(db).total_seconds()]]
    yield gauge("fleet_backup_interval_seconds", "The time between backups.", [], interval)


subject = Subject(
    routers=[router],
    settings=[BackupSettings],
    chores=[Chore(take_if_due, 300)],
    troubles=[_troubles],
    metrics=[_metrics],
)
