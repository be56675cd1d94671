"""Real git, the daemon's git server, the controller and the GitHub stand-in, all on loopback."""

import itertools
import os
import re
import subprocess
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from functools import partial

import httpx
from aiohttp import web

from agent_host.git.server import GitServer
from agent_host.git.wiring import author_settings
from agent_host.host import Host
from core.clock import Clock
from core.link.git import KEY_HEADER, PUSH_PATH, Proposal, StartPush
from core.link.machine import Assignment
from core.link.work import CallTool
from core.policy.push import NO_COMMIT
from fleet.chores import running_chores
from fleet.employees.tables import Employee
from fleet.github import wiring as github_wiring
from fleet.requests import wiring as requests_wiring
from fleet.requests.tools import TOOLS
from fleet.work.tables import News, Wake
from fleet.work.tools import ToolUse
from lab.loopback import serve_on_loopback
from lab.services.github import serve
from lab.services.github.state import GitHub
from tests.fleet.harness import running_fleet, wait_until

_numbers = itertools.count(1)


class SkippingClock(Clock):
    skipped = timedelta()

    def now(self):
        return super().now() + self.skipped

    def skip(self, **span):
        self.skipped += timedelta(**span)


class Worker:
    """An employee whose daemon believes that it is active, whatever the controller says."""

    def __init__(self, shop, name, customer):
        self.shop, self.name = shop, name
        self.id = shop.api.hire(name, customer, manager="Maria")["id"]
        self.machine = shop.api.computer(name)
        self.link = self.machine.link
        assignment = Assignment(
            employee_id=self.id, name=name, customer=customer, role="", active=True
        )
        self.host = Host(self.link, self.machine.bootstrap, self.machine.disk, None, assignment)
        GitServer(self.host, shop.github_url).add_routes()
        self.runner = web.AppRunner(self.host.app, auto_decompress=False)
        self.run(self._serve())
        self.url = f"http://127.0.0.1:{self.runner.addresses[0][1]}/git/"
        self.settings = shop.folder / f"{name}.gitconfig"
        redirect = f'[url "{self.url}"]\n\tinsteadOf = https://github.com/\n'
        self.settings.write_text(redirect + author_settings(assignment))

    async def _serve(self):
        await self.runner.setup()
        await web.TCPSite(self.runner, "127.0.0.1", 0).start()

    def run(self, work):
        return self.shop.api.sim.loopback.run(work)

    def tool(self, name, **arguments):
        call = CallTool(session_id=None, name=name, arguments=arguments)
        return self.run(self.link.call(call, timeout_s=60)).text

    def ask(self, kind, **arguments):
        return request_id(self.tool(f"request_{kind}", **arguments))

    def decide(self, verb, request):
        """As from inside a session, which the lab's tests do for real."""
        tool = next(tool for tool in TOOLS if tool.name == f"request_{verb}")
        with self.shop.controller.read() as db:
            use = ToolUse(self.shop.controller, db.get_one(Employee, self.id), "session")
        return tool.run(use, tool.arguments(id=request))

    def told(self, table):
        with self.shop.controller.read() as db:
            return "\n".join(row.text for row in db.query(table).filter_by(employee_id=self.id))

    def news(self):
        return self.told(News)

    def wakes(self):
        return self.told(Wake)

    def project(self, **options):
        """A new repository, linked and cloned."""
        project = Project(self, self.shop.new_repository(**options))
        self.shop.api.post(f"/employees/{self.name}/repositories", repository=project.name)
        project.git("clone", "-q", f"https://github.com/{project.name}", ".")
        return project


class Project:
    def __init__(self, worker, name):
        self.worker, self.shop, self.name = worker, worker.shop, name
        self.folder = self.shop.folder / f"clone-{next(_numbers)}"
        self.folder.mkdir()
        self.upstream = self.shop.github.repositories[name]

    def attempt(self, *arguments, given=b""):
        environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_SYSTEM": str(self.worker.settings)}
        return subprocess.run(
            ["git", *arguments], cwd=self.folder, env=environment, input=given, capture_output=True
        )

    def git(self, *arguments, given=b""):
        done = self.attempt(*arguments, given=given)
        assert done.returncode == 0, done.stderr
        return done.stdout.decode().strip()

    def commit(self, files=None, message="Change the code"):
        for path, content in (files or {"app.py": f"print({next(_numbers)})\n"}).items():
            (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / path).write_bytes(
                content if isinstance(content, bytes) else content.encode()
            )
        self.git("add", "-A", "-f")
        self.git("commit", "-qm", message)
        return self.git("rev-parse", "HEAD")

    def on_github(self):
        bare = self.upstream.bare
        return bare.git("for-each-ref"), bare.git(
            "cat-file", "--batch-all-objects", "--batch-check"
        )

    @contextmanager
    def untouched(self):
        before = self.on_github()
        yield
        assert self.on_github() == before

    def refused(self, *refs):
        """What git prints for a push that must fail and leave GitHub as it was."""
        with self.untouched():
            done = self.attempt("push", "origin", *(refs or ["HEAD:ai/work"]))
        assert done.returncode != 0
        return done.stderr.decode()

    def ask_to_push(self, *refs):
        return request_id(self.refused(*refs))

    def approved(self, *refs):
        request = self.ask_to_push(*refs)
        self.shop.decide(request)
        return request

    def push(self, *refs):
        done = self.attempt("push", "origin", *(refs or ["HEAD:ai/work"]))
        assert done.returncode == 0, done.stderr
        return done.stderr.decode()

    def propose(self, files=None, message="Change the code"):
        """Commit, have a person approve, and push."""
        commit = self.commit(files, message)
        self.approved()
        assert "unverified" not in self.push()
        return commit

    def control(self, path, **body):
        return self.shop.control.post(f"/repos/{self.name}/{path}", json=body).raise_for_status()

    def pack(self, *commits):
        wanted = "\n".join([*commits, "^origin/main", ""]).encode()
        return self.attempt("pack-objects", "--revs", "--stdout", given=wanted).stdout

    def proposal(self, commit):
        return Proposal(repository=self.name, branch="ai/work", old=NO_COMMIT, commit=commit)

    def key(self, commit):
        return self.worker.run(self.worker.link.call(StartPush(proposal=self.proposal(commit)))).key

    def as_daemon(self, body, key=None, path=PUSH_PATH):
        headers = self.worker.link.http_headers() | ({KEY_HEADER: key} if key else {})
        with self.shop.api.client("unused", **headers) as client:
            return client.post(self.shop.api.url + path, content=body).json()


def request_id(text):
    found = re.search(r"req_[0-9a-f]+", text)
    assert found, text
    return found[0]


class Workshop:
    """With `fleet`, such as `controller_pair`, the controller runs elsewhere, on the real clock."""

    def __init__(self, folder, stack, fleet=None):
        self.folder, self.stack, self.clock = folder, stack, SkippingClock()
        self.github = GitHub(folder / "github", self.clock)
        stand_in = serve(self.github)
        self.github_url = stack.enter_context(serve_on_loopback(stand_in.app)).url
        control_url = stack.enter_context(serve_on_loopback(stand_in.control)).url
        self.control = stack.enter_context(httpx.Client(base_url=control_url, trust_env=False))
        urls = {"api_url": self.github_url, "git_url": self.github_url}
        settings = {"github": stand_in.settings["github"] | urls}
        start = fleet or partial(running_fleet, clock=self.clock, chores=False)
        self.api = stack.enter_context(start(folder, settings, stand_in.environment))
        self.github.webhook_url = f"{self.api.url}/github/webhook"
        if fleet is None:
            self.controller = self.api.controller
            chores = [*github_wiring.subject.chores, *requests_wiring.subject.chores]
            stack.enter_context(running_chores(self.controller, chores))
        self.api.add_customer("acme")
        lasting = self.api.post("/tokens", name="olga", scope="operator", days=3650)["token"]
        self.api.http.headers["Authorization"] = f"Bearer {lasting}"

    def hire(self, name, customer="acme"):
        worker = Worker(self, name, customer)
        self.stack.callback(lambda: worker.run(worker.runner.cleanup()))
        return worker

    def new_repository(self, **options):
        name = f"acme/shop-{next(_numbers)}"
        self.control.put(f"/repos/{name}", json=options).raise_for_status()
        return name

    def decide(self, request, verb="approve", **body):
        return self.api.post(f"/requests/{request}/{verb}", **body)

    def request(self, request):
        return self.api.get(f"/requests/{request}")

    def reaches(self, request, state):
        wait_until(lambda: self.request(request)["state"] == state, 30)
        return self.request(request)

    def write_tokens(self):
        live = self.control.get("/tokens").json()
        return [token for token in live if "write" in token["permissions"].values()]


@contextmanager
def workshop(folder, fleet=None):
    with ExitStack() as stack:
        yield Workshop(folder, stack, fleet)
