"""The daemon killed at every instant of a session that a restart can tell apart.

What outlasts a kill is the ledger and the reports. A real session is run once, both are copied at
each write of either, and a new daemon is started on every copy. Only systemd is left out.
"""

import asyncio
import sys
from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest

from agent_host import account, units
from agent_host.host import Host
from agent_host.listening import listening
from agent_host.sessions import ledger, wiring
from agent_host.toolbox import wiring as toolbox
from core.durable import write_durably
from core.link.work import ChatMessage, Duty, ModelSpend, Outcome, SessionEnded
from lab.services.openrouter.script import Turn
from tests.agent_host.rig import ADA, Controller, own_cgroup, running_rig, session

FIRST, SECOND = (ChatMessage(id=name, author="bo", text="Well?") for name in ("m1", "m2"))
WORK = """
import json, os, urllib.request
def post(url, **body):
    return urllib.request.urlopen(url, json.dumps(body).encode()).read()
def tool(name, **arguments):
    call = {"name": name, "arguments": arguments}
    post(os.environ["EMPLOYEE_MCP_URL"], id=1, method="tools/call", params=call)
open(os.path.expanduser("~/runs"), "a").write("ran ")
said = [{"role": "user", "content": "hello"}]
post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", model="lab/main", messages=said)
tool("messages")
tool("note", text="Noted.")
print("Done.")
"""


class Daemon(Controller):
    def __init__(self, folder, stored=None, reports=()):
        super().__init__()
        self.reports = list(reports)
        self.file = folder / "sessions.json"
        self.instants = []
        folder.mkdir()
        if stored:
            self.file.write_bytes(stored)

    async def report(self, report):
        await super().report(report)
        self.remember()

    def remember(self):
        self.instants.append((self.file.read_bytes(), list(self.reports)))

    @asynccontextmanager
    async def serving(self, monkeypatch):
        def write(*arguments):
            write_durably(*arguments)
            self.remember()

        monkeypatch.setattr(ledger, "write_durably", write)
        host = Host(self, SimpleNamespace(machine_id="m"), self.file.parent, None, assignment=ADA)
        await wiring.start(host)
        await toolbox.start(host)
        async with listening(host.app, port=0) as port:
            monkeypatch.setattr("agent_host.address.URL", f"http://127.0.0.1:{port}")
            yield host

    async def do(self, duty, monkeypatch):
        async with self.serving(monkeypatch) as host, asyncio.timeout(60):
            for handler in self.handlers:
                await handler(duty)
            while not self.sent(SessionEnded):
                await asyncio.sleep(0.01)
            await asyncio.sleep(0)  # Whatever it has left to do has then begun.
            async with host.sessions.gap():
                pass

    def sent(self, kind):
        return [report for report in self.reports if isinstance(report, kind)]


@pytest.fixture
def without_systemd(tmp_path, monkeypatch):
    async def stop(_):
        pass

    async def spawn(*command, **streams):
        return await asyncio.create_subprocess_exec(
            *as_employee, *command, stderr=asyncio.subprocess.PIPE, **streams
        )

    as_employee = ["env", "-i", f"HOME={tmp_path}", "PATH=/usr/bin:/bin"]
    monkeypatch.setattr(units, "unit_command", lambda _, command, __: [*as_employee, *command])
    monkeypatch.setattr(units, "cgroup_of", lambda _: own_cgroup())
    monkeypatch.setattr(units, "stop", stop)
    monkeypatch.setattr(account, "spawn_as_employee", spawn)
    monkeypatch.setattr("agent_host.sessions.run.GIVEN_SKILLS", tmp_path / "given")


@pytest.mark.usefixtures("without_systemd")
def test_a_kill_at_every_write_of_a_session(tmp_path, monkeypatch):
    with running_rig() as rig:
        rig.account.model.play(Turn(cost=0.25, pause_s=0.2))
        opened = session(command=[sys.executable, "-Sc", WORK], models=rig.models, messages=[FIRST])
        duty = Duty(session=opened, inbox=[SECOND], budget_usd=1)
        whole = Daemon(tmp_path / "whole")
        asyncio.run(whole.do(duty, monkeypatch))
    [generation] = rig.key.generations

    endings = []
    for number, (stored, reports) in enumerate(whole.instants):
        restarted = Daemon(tmp_path / str(number), stored, reports)
        asyncio.run(restarted.do(duty, monkeypatch))
        ending, *repeats = restarted.sent(SessionEnded)
        assert all(repeat.answered == ending.answered for repeat in repeats)
        if ending.note:  # It came after the model's answer.
            assert {call.generation_id for call in restarted.sent(ModelSpend)} == {generation}
        endings.append((ending.outcome, ending.seen, ending.answered, ending.reply))

    assert (tmp_path / "runs").read_text() == "ran "
    assert [each for n, each in enumerate(endings) if each not in endings[:n]] == [
        (Outcome.INTERRUPTED, ["m1"], [], ""),
        (Outcome.INTERRUPTED, ["m1", "m2"], [], ""),
        (Outcome.COMPLETED, ["m1", "m2"], ["m1", "m2"], "Done."),
    ]
    assert [call.cost_usd for call in whole.sent(ModelSpend)][-1] == 0.25
