from collections.abc import Iterator
from typing import Any

from prometheus_client import Metric
from sqlalchemy import func, select

from core.link.git import StartPush
from fleet.employees.tables import Employee, Halt
from fleet.github.links import Unlinked, repositories_of
from fleet.metrics import gauge
from fleet.requests import delegation, lifecycle, routes, tools, undoing
from fleet.requests.merges import watching
from fleet.requests.pushes import filing, keys, relay, settling
from fleet.requests.rules import Kind
from fleet.requests.site_lists import SiteLists
from fleet.requests.standing import trust_of
from fleet.requests.tables import Request, State
from fleet.signals import EmployeeHalted, EmployeeKeysRevoked, RestoredFromBackup
from fleet.store.database import Transaction
from fleet.subject import Chore, Subject
from fleet.work.signals import SessionOpening

HOW_TO_PUSH = (
    "Use plain git with https://github.com/OWNER/NAME. Only branches named ai/... can be pushed. "
    "The first push of a commit files a request; once that is approved, repeat the push, and a "
    "pull request opens. Then ask for the merge with request_merge."
)


def _halted(db: Transaction, signal: EmployeeHalted) -> None:
    if signal.reason is not Halt.MOVING:
        own = Request.employee_id == signal.employee.id
        lifecycle.void(db, f"the employee was {signal.reason}", own)


def _keys_revoked(db: Transaction, signal: EmployeeKeysRevoked) -> None:
    own = Request.employee_id == signal.employee.id
    lifecycle.void(db, "the employee's keys were revoked", own, pending_too=True)


def _restored(db: Transaction, _: RestoredFromBackup) -> None:
    lifecycle.void(db, "the controller was restored from a backup")


def _unlinked(db: Transaction, signal: Unlinked) -> None:
    own = Request.employee_id == signal.employee.id
    there = Request.repository_id == signal.repository.id
    lifecycle.void(db, "the repository was unlinked", own, there, pending_too=True)


def _explain_pushing(db: Transaction, opening: SessionOpening) -> None:
    if repositories_of(db, opening.employee.id):
        opening.paragraphs.append(HOW_TO_PUSH)


def _details(db: Transaction, employee: Employee) -> dict[str, Any]:
    return {"trust": trust_of(db, employee)[0]}


def _metrics(db: Transaction) -> Iterator[Metric]:
    pending = select(Request.kind, func.count()).filter_by(state=State.PENDING)
    counts = dict.fromkeys(Kind, 0) | dict(db.execute(pending.group_by(Request.kind)).all())
    yield gauge("fleet_requests_pending", "Requests that wait.", ["kind"], counts.items())


subject = Subject(
    routers=[routes.router, delegation.router, filing.router, relay.router, watching.router],
    settings=[SiteLists],
    calls={StartPush: keys.start_push},
    employee_tools=tools.TOOLS,
    signal_handlers={
        EmployeeHalted: [_halted],
        EmployeeKeysRevoked: [_keys_revoked],
        RestoredFromBackup: [_restored],
        Unlinked: [_unlinked],
        SessionOpening: [_explain_pushing],
    },
    chores=[
        Chore(lifecycle.review_overdue, every_s=60),
        Chore(settling.settle_due, every_s=10),
        Chore(undoing.finish_undoing, every_s=30, topic=undoing.UNDO_TOPIC),
        Chore(watching.look_at_due, every_s=5, topic=lifecycle.PULLS_TOPIC, automation=True),
    ],
    employee_details=[_details],
    metrics=[_metrics],
)
