"""Starts each lane's next operation, and clears away finished ones."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import timedelta

from dbos import DBOS, SetWorkflowID
from sqlalchemy import delete, func, select, update

from fleet.controller import Controller
from fleet.operations.engine import Host, workflows
from fleet.operations.tables import UNFINISHED, Operation, OperationState

# DBOS recovers only workflows of its own version. Fixing it lets an upgrade finish what is in
# flight. In return, an operation's steps never change under its name: see docs/development.md.
WORKFLOW_VERSION = "1"
MAX_RUNNING = 200
# Whatever else is running, these start at once.
URGENT_KINDS = "gateway."
KEPT = timedelta(days=30)


@contextmanager
def running_operations(controller: Controller) -> Iterator[None]:
    Host.controller = controller
    url = controller.settings.database_url
    if url is None:
        path = controller.folder / "steps.db"
        with closing(sqlite3.connect(path)) as connection:
            connection.execute("PRAGMA journal_mode = WAL")
        url = f"sqlite:///{path}"
    DBOS(
        config={
            "name": "vezoft-fleet",
            "system_database_url": url,
            "application_version": WORKFLOW_VERSION,
            "log_level": "WARNING",
        }
    )
    DBOS.launch()
    try:
        yield
    finally:
        DBOS.destroy()


def start_due(controller: Controller) -> None:
    heads = (
        select(func.min(Operation.number))
        .where(Operation.state.in_(UNFINISHED))
        .group_by(Operation.lane)
    )
    with controller.read() as db:
        firsts = db.scalars(
            select(Operation).where(Operation.number.in_(heads)).order_by(Operation.number)
        ).all()
    room = MAX_RUNNING - sum(each.state is OperationState.RUNNING for each in firsts)
    for operation in firsts:
        # An unknown kind is a newer release's, and waits for that to come back.
        startable = operation.state is OperationState.QUEUED and operation.kind in workflows
        if startable and (room > 0 or operation.kind.startswith(URGENT_KINDS)):
            room -= 1
            # Before the row says so: starting a workflow twice under one id does nothing.
            with SetWorkflowID(operation.id):
                DBOS.start_workflow(workflows[operation.kind], operation.arguments)
            with controller.write() as db:
                queued = (Operation.id == operation.id, Operation.state == OperationState.QUEUED)
                db.execute(update(Operation).where(*queued).values(state=OperationState.RUNNING))


def forget_finished(controller: Controller) -> None:
    """Stored steps are of no use once an operation has ended, and may name a deleted customer."""
    ended = DBOS.list_workflows(status="SUCCESS", limit=500, load_input=False, load_output=False)
    if ended:
        DBOS.delete_workflows([workflow.workflow_id for workflow in ended])
    with controller.write() as db:
        db.execute(delete(Operation).where(Operation.finished_at < db.now - KEPT))
