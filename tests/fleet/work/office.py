"""A controller with the OpenRouter stand-in, whose computers do what the test tells them."""

import itertools
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import httpx
from sqlalchemy import select

from core.clock import ManualClock
from core.link import work
from core.link.messages import Done
from fleet.chores import run_once
from fleet.events.tables import StoredEvent
from fleet.machines.tables import Machine
from fleet.usage import wiring as usage
from fleet.work import wiring as sessions
from lab.loopback import serve_on_loopback
from lab.services.openrouter import Account, create_app
from lab.services.openrouter.script import Turn
from tests.fleet.harness import running_fleet, wait_until

# A Monday. Sofia's clocks go forward on the 28th.
MONDAY = datetime(2027, 3, 15, tzinfo=UTC)


class Desk:
    """One employee: its side of the API, and its computer's side of the link."""

    def __init__(self, office, name, customer="acme"):
        self.office, self.api, self.name = office, office.api, name
        self.path = f"/employees/{customer}:{name}"
        shown = self.show()
        self.id, self.machine_id = shown["id"], shown["computer"]["id"]
        self.machine = self.api.sim.machine(shown["computer"]["name"])

    def show(self):
        return self.api.get(self.path)

    def set(self, **terms):
        return self.api.request("PATCH", self.path, json=terms)

    def say(self, text, **options):
        return self.api.post(f"{self.path}/messages", text=text, **options)

    def delivery(self, message):
        return self.api.get(f"{self.path}/messages/{message['id']}")

    def event(self, text="A task was assigned to you.", **options):
        return self.api.post(f"{self.path}/events", text=text, **options)

    def duty(self):
        assert self.api.controller.hub.converge(self.machine_id, 60)
        return self.machine.duty

    def start(self):
        """Begin the session that the controller has opened."""
        session = self.duty().session
        assert session, self.show()["not_working_because"]
        self.report(work.SessionStarted(session_id=session.id))
        return session

    def end(self, session, outcome="completed", reply="Done.", **fields):
        fields.setdefault("answered", [m.id for m in session.messages] if reply else [])
        fields.setdefault("model_calls", 1)
        self.report(
            work.SessionEnded(session_id=session.id, outcome=outcome, reply=reply, **fields)
        )

    def work(self, outcome="completed", **fields):
        self.end(session := self.start(), outcome, **fields)
        return session

    def report(self, report):
        """Returns once the controller has handled it."""

        def taken():
            with self.api.controller.read() as db:
                return db.get_one(Machine, self.machine_id).last_report

        before = taken()
        self.api.sim.loopback.run(self.machine.link.report(report))
        wait_until(lambda: taken() > before)

    def call(self, call):
        return self.api.sim.loopback.run(self.machine.link.call(call))

    def note(self, note):
        self.api.sim.loopback.loop.call_soon_threadsafe(self.machine.link.note, note)

    def use(self, session, name, /, **arguments):
        session_id = session.id if session else None
        return self.call(work.CallTool(session_id=session_id, name=name, arguments=arguments))

    def events(self, kind):
        with self.api.controller.read() as db:
            own = select(StoredEvent).filter_by(employee_id=self.id, type=kind)
            return [event.data for event in db.scalars(own.order_by(StoredEvent.id))]

    def notices(self, kind):
        return [notice["text"] for notice in self.events("notice") if notice["kind"] == kind]


def ask_model(account, session, cost):
    """A real call with the session's key. Returns the report that a daemon would make of it."""
    account.model.play(Turn(text="Fine.", cost=cost))
    response = httpx.post(
        f"{session.models.base_url}/chat/completions",
        headers={"Authorization": f"Bearer {session.models.api_key}"},
        json={"model": session.models.main, "messages": [{"role": "user", "content": "Hi"}]},
        trust_env=False,
    )
    answer = response.raise_for_status().json()
    return work.ModelSpend(
        session_id=session.id,
        call_id=f"call-{answer['id']}",
        model=session.models.main,
        generation_id=answer["id"],
        cost_usd=answer["usage"]["cost"],
        prompt_tokens=answer["usage"]["prompt_tokens"],
        completion_tokens=answer["usage"]["completion_tokens"],
    )


def install_desk(machine, link):
    async def take(duty):
        machine.duty = duty

    async def run_watcher(call):
        machine.watcher_runs.append(call)
        status, output = machine.watch(call.command)
        await link.report(
            work.WatcherRan(run_id=call.run_id, exit_status=status, output=output, errors="")
        )
        return Done()

    machine.duty, machine.watcher_runs, machine.watch = work.Duty(), [], lambda _: (0, "")
    link.on_section(work.Duty, take)
    link.on_call(work.RunWatcher, run_watcher)


class Office:
    """Time stands still, and chores run only in `pass_time`."""

    def __init__(self, api, account, clock):
        self.api, self.account, self.clock = api, account, clock
        self._numbers = itertools.count(1)

    def hire(self, name=None, customer="acme", **terms):
        name = name or f"ada{next(self._numbers)}"
        self.api.hire(name, customer, **terms)
        self.pass_time()
        return Desk(self, name, customer)

    def pass_time(self, **span):
        self.clock.advance(timedelta(**span))
        for chore in (*usage.subject.chores, *sessions.subject.chores):
            run_once(self.api.controller, chore)


@contextmanager
def openrouter(clock=None):
    """Yields the account, and the settings and secrets that lead a controller to it."""
    account = Account(clock)
    with serve_on_loopback(create_app(account)) as served:
        settings = {"models": {"endpoint": f"{served.url}/api/v1"}}
        yield account, settings, {"OPENROUTER_MANAGEMENT_KEY": account.management_key}


@contextmanager
def open_office(folder, settings=None, secrets=None):
    clock = ManualClock(MONDAY)
    with (
        openrouter(clock) as (account, models, key),
        running_fleet(
            folder, models | (settings or {}), key | (secrets or {}), clock, False
        ) as api,
    ):
        api.sim.backend.programs.append(install_desk)
        api.add_customer("acme", time_zone="Europe/Sofia")
        yield Office(api, account, clock)
