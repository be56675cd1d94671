"""Relays one approved push to GitHub. The write token exists only inside `_send`."""

import time
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Annotated

import anyio
from fastapi import Header
from fastapi import Request as HttpRequest
from sqlalchemy import update
from starlette.requests import ClientDisconnect

from core.errors import Refusal
from core.link.git import KEY_HEADER, PUSH_PATH, PushAnswer
from core.policy import push as protocol
from fleet.controller import Controller
from fleet.errors import Forbidden
from fleet.events.publish import tell_manager
from fleet.github import tokens
from fleet.machines.tables import Machine
from fleet.requests import concerns, lifecycle
from fleet.requests.pushes import keys
from fleet.requests.pushes.settling import settle
from fleet.requests.tables import Push, Request, State
from fleet.requests.views import commits_of
from fleet.routing import CallingMachine, TheController, machine_router

SILENCE_S = 300
RECHECK_S = 1.0
# Threads of their own, so that long pushes never hold up the API.
_RELAYS = anyio.CapacityLimiter(32)

router = machine_router()


@router.post(PUSH_PATH.removeprefix(router.prefix))
async def take_push(
    controller: TheController,
    machine: CallingMachine,
    request: HttpRequest,
    key: Annotated[str, Header(alias=KEY_HEADER)],
) -> PushAnswer:
    return await anyio.to_thread.run_sync(
        _relay, controller, machine, key, _attentive(request.stream()), limiter=_RELAYS
    )


async def _attentive(body: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    try:
        while True:
            with anyio.fail_after(SILENCE_S):
                chunk = await anext(body, None)
            if chunk is None:
                return
            yield chunk
    except (ClientDisconnect, TimeoutError):
        raise Refusal("the computer stopped sending the push") from None


def _relay(
    controller: Controller, machine: Machine, key: str, body: AsyncIterator[bytes]
) -> PushAnswer:
    with controller.write() as db:
        push = keys.spend(db, machine, key)
    failure = "the push was cut off"
    try:
        commands, pack = anyio.from_thread.run(protocol.read_commands, body)
        approved = _require_approved(controller, push, commands)
        failure = _send(controller, machine, push, approved, pack)
    except Refusal as refusal:
        failure = str(refusal)
    finally:
        with controller.write() as db:
            db.execute(update(Push).filter_by(id=push.id).values(accepted=not failure))
        outcome = settle(controller, push.id, failure)
    return outcome


def _require_approved(
    controller: Controller, push: Push, commands: protocol.Commands
) -> protocol.Update:
    request = push.request
    approved = protocol.Update(push.old, request.exactly, f"refs/heads/{request.branch}")
    if commands.updates == (approved,):
        return protocol.single_update(commands)
    why = "its computer sent another push than the approved one"
    with controller.write() as db:
        lifecycle.end(db, db.get_one(Request, request.id), State.VOID, why)
        text = f"Request {request.id}: {why}. {request.employee.name} may need quarantine."
        tell_manager(db, request.employee, "push", text)
    raise Forbidden(why)


def _send(
    controller: Controller,
    machine: Machine,
    push: Push,
    approved: protocol.Update,
    pack: AsyncIterator[bytes],
) -> str:
    """Why it failed; empty if GitHub took it."""

    def require_valid() -> None:
        with controller.read() as db:
            keys.require_valid(db, machine, push.id)

    request = push.request
    assert request.repository
    with controller.read() as db:
        paths = concerns.touched_paths(commits_of(db.get_one(Request, request.id)))
    workflows = any(path.startswith(".github/workflows/") for path in paths)
    writes = ["contents", *["workflows"] * workflows]
    with tokens.writing(
        controller, request.repository, *writes, employee_id=request.employee_id
    ) as writer:
        writer.await_git("git-receive-pack")
        reply = writer.receive_pack(_guarded(protocol.encode_update(approved), pack, require_valid))
    refusal = protocol.refusal_in_report(reply, approved)
    return f"GitHub refused the push: {refusal}" if refusal else ""


def _guarded(
    start: bytes, pack: AsyncIterator[bytes], check: Callable[[], None]
) -> Iterator[bytes]:
    """The last piece is held back until a final check: without it, GitHub keeps nothing."""

    async def following() -> bytes | None:
        return await anext(pack, None)

    held, check_at = start, 0.0
    while (chunk := anyio.from_thread.run(following)) is not None:
        if time.monotonic() >= check_at:
            check()
            check_at = time.monotonic() + RECHECK_S
        if chunk:
            yield held
            held = chunk
    check()
    yield held
