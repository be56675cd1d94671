"""One session, from the start of its unit until every process in it is gone."""

import asyncio
import json
from asyncio.subprocess import PIPE, Process
from contextlib import suppress

from agent_host import account, units
from agent_host.gate import Running
from agent_host.host import Host
from agent_host.models.relay import Relay
from agent_host.runners.desk import remove, write_skills
from agent_host.sessions import events
from agent_host.sessions.ledger import Entry, Ledger
from agent_host.sessions.opening import GIVEN_SKILLS, arrival, opening, skill_files
from agent_host.sessions.output import Outbox
from agent_host.sessions.progress import INTERVAL_S, Progress
from agent_host.sessions.verdict import Facts, verdict
from core.link.work import ChatMessage, Duty, Outcome, Session, SessionStarted

UNIT_PREFIX = "fleet-session-"
# A runner that meets a cap gets this long to end by itself.
CAP_GRACE_S = 5
# systemd ends the unit this long after its time, should the daemon be down.
BACKSTOP_S = 15
KILLED = 255  # What systemd-run returns for a unit that a signal ended.
MAX_REPLY_BYTES = 4 * events.MAX_REPLY_CHARS


class Run:
    def __init__(
        self, host: Host, session: Session, ledger: Ledger, entry: Entry, outbox: Outbox
    ) -> None:
        self.session = session
        self.relay = Relay(session, 0.0, host.link.report)
        self.entry = entry
        self.employee_acted = bool(session.tool_servers)
        self.crashed = False
        self._host = host
        self._ledger = ledger
        self._outbox = outbox
        self._unit = UNIT_PREFIX + session.id
        self._facts = Facts(opened_with=[message.id for message in session.messages])
        self._progress = Progress(session.id, entry.chat)
        self._inbox: list[ChatMessage] = []
        self._listener: asyncio.StreamWriter | None = None
        self._cut = asyncio.Event()

    def follow(self, duty: Duty) -> None:
        if duty.stop or duty.session is None or duty.session.id != self.session.id:
            self.cut(Outcome.STOPPED)
            return
        self.relay.set_budget(duty.budget_usd)
        self._inbox = duty.inbox
        self._hand_over_messages()

    def cut(self, outcome: Outcome) -> None:
        if not self._cut.is_set() and self._facts.last_word is None:
            self._facts.cut = outcome
        self._cut.set()
        self._host.sessions.running = None

    def fetch_messages(self) -> list[ChatMessage]:
        messages = self._take_unseen()
        self._facts.fetched += [message.id for message in messages]
        return messages

    async def work(self) -> None:
        try:
            await self._supervise(await self._start())
        finally:
            self._host.sessions.running = None
            await self.relay.close()
        self._show_progress(last=True)
        if not isinstance(self._facts.last_word, events.Result):
            self._conclude()
        self.entry.ending.model_calls = self.relay.meter.calls

    async def _start(self) -> Process:
        first_line = json.dumps(opening(self.session, self._host.require_active()))
        remove(GIVEN_SKILLS)
        write_skills(GIVEN_SKILLS, skill_files(self.session, read_only=True))
        self._host.sessions.begin(Running(self.session.id, units.cgroup_of(self._unit)))
        command = units.unit_command(
            self._unit,
            account.module_command("agent_host.runners.start"),
            [*units.AS_EMPLOYEE, f"RuntimeMaxSec={self.session.limits.seconds + BACKSTOP_S}"],
        )
        process = await asyncio.create_subprocess_exec(
            *command, stdin=PIPE, stdout=PIPE, stderr=PIPE, limit=events.MAX_LINE_BYTES
        )
        assert process.stdin is not None
        process.stdin.write(f"{first_line}\n".encode())
        return process

    async def _supervise(self, process: Process) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._read_events(process))
            tasks.create_task(self._read_errors(process))
            tasks.create_task(self._host.link.report(SessionStarted(session_id=self.session.id)))
            watches = [
                tasks.create_task(watch)
                for watch in (self._keep_time(), self._keep_caps(), self._keep_showing())
            ]
            watches.append(tasks.create_task(self._stop_when_cut()))
            status = await units.wait(process)
            for watch in watches:
                watch.cancel()
        self.crashed = 0 < status < KILLED and not (self._facts.last_word or self._facts.cut)
        if status != 0:
            self._facts.errors += f"\nthe runner ended with status {status}"
            # systemd-run itself may be what ended.
            await units.stop(self._unit)

    async def _keep_time(self) -> None:
        await asyncio.sleep(self.session.limits.seconds)
        self.cut(Outcome.OUT_OF_TIME)

    async def _keep_caps(self) -> None:
        await self.relay.capped.wait()
        await asyncio.sleep(CAP_GRACE_S)
        self.cut(self.relay.cap or Outcome.STOPPED)

    async def _keep_showing(self) -> None:
        while True:
            await asyncio.sleep(INTERVAL_S)
            self._show_progress()

    async def _stop_when_cut(self) -> None:
        await self._cut.wait()
        # The unit may not exist yet.
        while True:
            await units.stop(self._unit)
            await asyncio.sleep(0.2)

    async def _read_events(self, process: Process) -> None:
        assert process.stdout is not None
        while not process.stdout.at_eof():
            try:
                event = events.EVENTS.validate_json(await process.stdout.readline())
            except ValueError:  # Not an event, or too long.
                continue
            self._hear(event, process)
            await self._outbox.keep_up()

    async def _read_errors(self, process: Process) -> None:
        assert process.stderr is not None
        while chunk := await process.stderr.read(1 << 16):
            self._facts.errors = (self._facts.errors + chunk.decode(errors="replace"))[-2000:]
            self._outbox.add("log", chunk)
            await self._outbox.keep_up()

    def _hear(self, event: events.Event, process: Process) -> None:
        match event:
            case events.Ready():
                self._listener = process.stdin
                self._hand_over_messages()
            case events.Acted():
                self.employee_acted = True
                if event.tool:
                    self._outbox.log(f"tool: {event.tool}")
            case events.Output():
                self._outbox.add(event.stream, event.data)
                if event.stream == "stdout":
                    self._facts.stdout += event.data[: MAX_REPLY_BYTES - len(self._facts.stdout)]
            case events.Reasoning():
                self._progress.think(event.text)
            case events.Plan():
                self._progress.plan(event.steps)
            case events.Result() | events.Exited() if self._facts.last_word is None:
                self._facts.last_word, self._listener = event, None
                # An agent's self-review is still to come, and must not put the reply at risk.
                self._conclude()

    def _conclude(self) -> None:
        self._facts.cap, self._facts.provider_down = self.relay.cap, self.relay.provider_down
        self.entry.ending = self.entry.ending.model_copy(update=verdict(self._facts))
        with suppress(OSError):
            self._ledger.save()

    def _hand_over_messages(self) -> None:
        if self._listener is None:
            return
        for message in self._take_unseen():
            self._facts.handed.append(message.id)
            line = json.dumps({"id": message.id, "text": arrival(message)})
            self._listener.write(f"{line}\n".encode())

    def _take_unseen(self) -> list[ChatMessage]:
        seen = self.entry.ending.seen
        if unseen := [message for message in self._inbox if message.id not in seen]:
            seen += [message.id for message in unseen]
            self._progress.reached_by_chat = True
            self._ledger.save()
        return unseen

    def _show_progress(self, *, last: bool = False) -> None:
        if note := self._progress.news(last=last):
            self._host.link.note(note)
