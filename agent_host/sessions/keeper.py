"""Runs the session that the controller asks for, at most once, and always reports its end."""

import asyncio
import ctypes
import logging
from contextlib import suppress

from agent_host import units
from agent_host.callers import Caller
from agent_host.gate import Ending
from agent_host.host import Host
from agent_host.sessions import keepsakes
from agent_host.sessions.ledger import Entry, Ledger
from agent_host.sessions.opening import skill_files
from agent_host.sessions.output import Outbox
from agent_host.sessions.run import UNIT_PREFIX, Run
from core.errors import Refusal
from core.link.machine import Assignment
from core.link.work import Duty, Outcome, Session, SessionEnded

PRUNE_INTERVAL_S = 6 * 3600
RETRY_S = 5

log = logging.getLogger(__name__)


class Keeper:
    def __init__(self, host: Host) -> None:
        self.ledger = Ledger(host.state_dir / "sessions.json", host.bootstrap.machine_id)
        self._host = host
        self._duty = Duty()
        self._run: Run | None = None
        self._changed = asyncio.Event()

    async def on_duty(self, duty: Duty) -> None:
        self._duty = duty
        self._changed.set()
        if self._run:
            self._run.follow(duty)

    async def on_assignment(self, assignment: Assignment) -> None:
        if self._run and not assignment.active:
            self._run.cut(Outcome.STOPPED)

    def run_of(self, caller: Caller) -> Run:
        if self._run is None or caller.session_id != self._run.session.id:
            raise Refusal("this is served only to the processes of a running work session")
        return self._run

    async def keep(self) -> None:
        while True:
            try:
                await self._take_turn()
            except Exception:
                log.exception("could not record a session; the disk may be full")
                await asyncio.sleep(RETRY_S)
            else:
                await self._changed.wait()
                self._changed.clear()

    async def prune(self) -> None:
        """Sessions prune old records as they start; this is for an employee that has none."""
        while True:
            await asyncio.sleep(PRUNE_INTERVAL_S)
            with suppress(OSError):
                async with self._host.sessions.gap():
                    await keepsakes.at_desk("prune")

    def _wanted(self) -> Session | None:
        session = self._duty.session
        return None if session is None or self.ledger.has_finished(session.id) else session

    async def _take_turn(self) -> None:
        if not (self.ledger.open or self._wanted()):
            return
        async with self._host.sessions.gap():
            if entry := self.ledger.open:
                await units.stop(f"{UNIT_PREFIX}*")
                outbox = Outbox(entry.ending.session_id, self._host.link.report)
                await self._close(entry, outbox)
            if session := self._wanted():
                await self._work(session)
                ctypes.CDLL(None).malloc_trim(0)  # what the unit lets it keep during a session

    async def _work(self, session: Session) -> None:
        entry = new_entry(session)
        # On the disk before anything runs, so that a crash can never start it again.
        self.ledger.begin(entry)
        outbox = Outbox(session.id, self._host.link.report)
        if self._duty.stop or not self._host.active:
            entry.ending.outcome, entry.ending.detail = Outcome.STOPPED, ""
            await self._close(entry, outbox)
            return
        self._run = run = Run(self._host, session, self.ledger, entry, outbox)
        try:
            run.follow(self._duty)
            await run.work()
        except Exception as error:
            log.exception("session %s broke", session.id)
            await units.stop(f"{UNIT_PREFIX}*")
            # A full disk may be the employee's doing, and a pause is nobody's fault.
            run.crashed = not isinstance(error, OSError | Refusal)
            entry.ending.outcome = Outcome.FAILED
            entry.ending.detail = f"the daemon could not run it: {error!r}"[:500]
        finally:
            self._run = None
        await self._close(entry, outbox, run)

    async def _close(self, entry: Entry, outbox: Outbox, run: Run | None = None) -> None:
        ending = entry.ending
        for problem in keepsakes.keep(await keepsakes.collect(ending.session_id), entry):
            outbox.log(problem)
        await outbox.flush()
        await self._host.link.report(ending)
        self.ledger.finish(ending.session_id)
        chat = entry.chat or bool(ending.seen)
        acted, crashed = (run.employee_acted, run.crashed) if run else (True, False)
        await self._host.sessions.announce(
            Ending(ending.session_id, ending.outcome, chat, acted, crashed)
        )


def new_entry(session: Session) -> Entry:
    return Entry(
        ending=SessionEnded(
            session_id=session.id,
            outcome=Outcome.INTERRUPTED,
            detail="the daemon or the computer went down",
            seen=[message.id for message in session.messages],
        ),
        chat=session.conversation is not None or bool(session.messages),
        memory_digest=keepsakes.digest(session.memory),
        skills_digest=keepsakes.digest(skill_files(session, read_only=False)),
    )
