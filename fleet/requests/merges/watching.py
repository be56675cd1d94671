"""Follows open pull requests. A webhook only says when to look; GitHub's record says what is so."""

import hmac
import json
import logging
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from functools import partial
from typing import IO, Annotated

from anyio import to_thread
from fastapi import Header
from fastapi import Request as HttpRequest
from sqlalchemy import select, update

from core.errors import Refusal
from fleet.controller import Controller
from fleet.errors import Unauthenticated
from fleet.github import links, tokens
from fleet.github.settings import WEBHOOK_SECRET
from fleet.github.tables import Repository
from fleet.requests.lifecycle import PULLS_TOPIC
from fleet.requests.merges import merging
from fleet.requests.merges.conditions import PASSING, Record
from fleet.requests.merges.record import read_record
from fleet.requests.tables import PullRequest, State
from fleet.routing import TheController, open_router
from fleet.store.database import Transaction
from fleet.uploads import spooled
from fleet.work.waking import wake

POLL = timedelta(minutes=5)
POLL_FOR_MERGE = timedelta(seconds=30)
AT_ONCE = 8
MAX_WEBHOOK_BYTES = 25 * 1024 * 1024  # GitHub sends none larger

router = open_router()
log = logging.getLogger(__name__)


@router.post("/github/webhook", status_code=204)
async def take_webhook(
    controller: TheController,
    request: HttpRequest,
    x_hub_signature_256: Annotated[str, Header(pattern=r"^sha256=[0-9a-f]{64}$")],
) -> None:
    async with spooled(request, MAX_WEBHOOK_BYTES) as body:
        await to_thread.run_sync(_heed_webhook, controller, body, x_hub_signature_256)


def _heed_webhook(controller: Controller, file: IO[bytes], signature: str) -> None:
    body, secret = file.read(), controller.vault.get(WEBHOOK_SECRET)
    expected = secret and "sha256=" + hmac.digest(secret.encode(), body, "sha256").hex()
    if not expected or not hmac.compare_digest(expected, signature):
        raise Unauthenticated("the webhook's signature is wrong")
    payload = json.loads(body)
    name = payload.get("repository", {}).get("full_name", "").lower()
    concerned = PullRequest.repository_id.in_(select(Repository.id).filter_by(name=name))
    if "pull_request" in payload:  # which may have been opened again
        concerned &= PullRequest.number == payload["pull_request"]["number"]
    else:
        commit = payload.get("check_run", {}).get("head_sha") or payload.get("sha")
        concerned &= PullRequest.poll_at.is_not(None) & (PullRequest.approved_commit == commit)
    with controller.write() as db:
        db.execute(update(PullRequest).where(concerned).values(poll_at=db.now))
        db.announce(PULLS_TOPIC)


def look_at_due(controller: Controller) -> None:
    with controller.read() as db:
        due = select(PullRequest.id).where(PullRequest.poll_at <= db.now)
        pull_ids = db.scalars(due.order_by(PullRequest.poll_at)).all()
    with ThreadPoolExecutor(AT_ONCE) as pool:
        list(pool.map(partial(_look, controller), pull_ids))


def _look(controller: Controller, pull_id: int) -> None:
    with controller.write() as db:
        pull = db.get_one(PullRequest, pull_id)
        requests = merging.merge_requests(db, pull)
        approved = any(request.state is not State.PENDING for request in requests)
        # Set first, so that a webhook that comes while we read brings another look.
        pull.poll_at = db.now + (POLL_FOR_MERGE if approved else POLL)
        if not requests and links.find_linked(db, pull.employee, pull.repository.name) is None:
            return
    try:
        record = read_record(tokens.reader(controller, pull.repository), pull.number)
        with controller.write() as db:
            _tell_employee(db, db.get_one(PullRequest, pull_id), record)
        for request in requests:
            merging.advance(controller, pull, request, record)
    except Refusal as error:
        log.warning("#%d of %s: %s", pull.number, pull.repository.name, error)
        return
    if not record.open:
        with controller.write() as db:
            if not merging.merge_requests(db, pull):
                db.get_one(PullRequest, pull_id).poll_at = None


def _happenings(record: Record) -> Iterator[tuple[str, str]]:
    for review in record.reviews:
        verdict = review.state.lower().replace("_", " ")
        yield (
            f"review {review.id}",
            f"review by {review.author} ({verdict}): {review.body[:1000]!r}",
        )
    checks = record.checks
    for check in checks:
        if check.failed:
            yield f"failed {record.tip} {check.name}", f"the check {check.name!r} failed"
    if checks and record.all_checks_read and all(check.conclusion in PASSING for check in checks):
        yield f"passed {record.tip}", "its checks have passed"


def _tell_employee(db: Transaction, pull: PullRequest, record: Record) -> None:
    new = {key: text for key, text in _happenings(record) if key not in pull.told}
    if new and record.open:
        pull.told = [*pull.told, *new]
        name = pull.repository.name
        heading = f"News of your pull request #{pull.number} of {name} (pull_show reads it all):"
        wake(db, pull.employee, "\n- ".join([heading, *new.values()]))
