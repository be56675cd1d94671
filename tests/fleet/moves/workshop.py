"""Simulated computers with a real work folder and the daemon's real courier, which answer chats."""

import itertools
import random
import subprocess
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from agent_host.moves.courier import Courier
from core.errors import Refusal
from core.link import work
from core.link.messages import Done
from core.link.moves import CheckHealth, FlushDisk
from fleet.cloud import resources
from tests.fleet.harness import wait_until

COLLECTING = "copying the work folder from the helper"
DELIVERING = "copying the work folder to the new computer"
PRIVATE = b"the quarterly figures"


def each(function, items):
    with ThreadPoolExecutor(len(items)) as pool:
        return list(pool.map(function, items))


def home_of(machine):
    return machine.disk / "home"


@contextmanager
def full_disk(folder):
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4k", "tmpfs", folder], check=True)
    try:
        (folder / "filler").write_bytes(bytes(4096))
        yield
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def install_daemon(machine, link):
    if link.bootstrap.kind == "gateway":
        return
    home_of(machine).mkdir(exist_ok=True)
    answered = set()

    def is_active():
        return bool(machine.assignment and machine.assignment.active)

    async def serve(duty):
        session = duty.session
        if session and session.id not in answered and not getattr(machine, "stuck", False):
            answered.add(session.id)
            ids = [message.id for message in session.messages]
            await link.report(work.SessionStarted(session_id=session.id))
            ended = {"outcome": "completed", "reply": "Here.", "answered": ids, "seen": ids}
            await link.report(work.SessionEnded(session_id=session.id, model_calls=1, **ended))

    async def check(_):
        try:
            with tempfile.TemporaryFile(dir=home_of(machine), buffering=0) as probe:
                probe.write(b"written")
        except OSError as error:
            raise Refusal(f"the employee cannot work on the new computer: {error}") from None
        return Done()

    Courier(link, home_of(machine), machine.disk, is_active).listen()
    link.on_section(work.Duty, serve)
    link.on_call(CheckHealth, check)
    link.on_call(FlushDisk, check)


class Worker:
    """An employee with some work on its computer."""

    _numbers = itertools.count(1)

    def __init__(self, api, customer="acme", name=None, **terms):
        self.api, self.name = api, name or f"ada{next(self._numbers)}"
        self.path = f"/employees/{self.name}"
        self.id = api.hire(self.name, customer, **terms)["id"]
        self.first_computer = self.computer
        self.write("notes", PRIVATE + self.name.encode())
        self.write("data", random.Random(self.name).randbytes(200_000))
        self.first_folder = self.folder()

    @property
    def computer(self):
        return self.api.computer(self.name)

    def show(self):
        return self.api.get(self.path)

    def write(self, name, content):
        (home_of(self.computer) / "workspace").mkdir(exist_ok=True)
        (home_of(self.computer) / "workspace" / name).write_bytes(content)

    def folder(self):
        return {path.name: path.read_bytes() for path in home_of(self.computer).glob("workspace/*")}

    def start(self, verb, **body):
        return self.api.post(f"{self.path}/{verb}", **body)

    def do(self, verb, **body):
        return self.api.finish(self.start(verb, **body))

    def refusal(self, verb):
        response = self.api.http.post(f"{self.path}/{verb}", json={})
        assert 400 <= response.status_code < 500, response.text
        return response.json()["error"]

    def snapshots(self):
        return self.api.get("/snapshots", employee=self.name)

    def purposes(self):
        return [snapshot["purpose"] for snapshot in self.snapshots()]

    def in_cloud(self, collection):
        resources = list(getattr(self.api.sim.cloud, collection).values())
        return [each for each in resources if each.labels.get("fleet/employee") == self.name]

    def spare(self, kind):
        """The machine of this kind that its operation has made and started, if any."""
        for server in self.in_cloud("servers"):
            if server.labels["fleet/kind"] == kind and server.id != self.first_computer.spec.id:
                return self.api.sim.backend.machines.get(server.id)
        return None

    def lose_server(self, machine):
        """As if someone had deleted it in Hetzner's console."""
        resources.delete(self.api.controller.clouds["main"], "servers", machine.spec.id)

    def notices(self):
        events = self.api.get("/events", employee=self.name, type="notice", limit=100)["events"]
        return [event["data"]["kind"] for event in events]

    def ask(self):
        return self.start("messages", text="Are you there?")["id"]

    def await_answer(self, message_id):
        wait_until(lambda: self.api.get(f"{self.path}/messages/{message_id}")["reply"])

    def assert_tidy_and_working(self):
        """One computer at work, every message answered once, and nothing stray."""
        wait_until(lambda: len(self.in_cloud("servers")) == 1)
        wait_until(lambda: all(each["state"] == "available" for each in self.snapshots()))
        wait_until(lambda: self.computer.link and self.computer.assignment.active)
        assert self.show()["status"] == "active"
        assert self.in_cloud("servers")[0].id == self.computer.spec.id
        in_cloud = Counter(image.labels["fleet/snapshot"] for image in self.in_cloud("images"))
        assert in_cloud == Counter(snapshot["id"] for snapshot in self.snapshots())
        for move in self.api.get(f"{self.path}/moves", limit=3):
            assert not list(self.api.folder.glob(f"files/copies/*{move['id']}*"))

        def chat():
            messages = self.api.get(f"{self.path}/messages")
            return all(each["is_reply"] or each["reply_id"] for each in messages) and [messages]

        (messages,) = wait_until(chat)
        replies = {each["id"] for each in messages if each["is_reply"]}
        assert replies == {each["reply_id"] for each in messages if not each["is_reply"]}
