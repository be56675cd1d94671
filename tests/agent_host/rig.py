"""The daemon's loopback server with the real relay and toolbox, on a free port, without systemd."""

import asyncio
import threading
import time
from contextlib import AsyncExitStack, contextmanager

import httpx

from agent_host.host import Host
from agent_host.listening import listening
from agent_host.models.relay import Relay
from agent_host.toolbox import wiring as toolbox
from core.link.client import LinkDown
from core.link.machine import Assignment
from core.link.work import CallTool, Limits, Models, Session, ToolList, ToolResult, ToolSpec
from lab.loopback import serve_on_loopback
from lab.services.openrouter import Account, create_app

ADA = Assignment(employee_id="1", name="ada", customer="acme", role="developer", active=True)
MODELS = Models(api_key="none", main="lab/main", cheap="lab/cheap", providers=["anthropic"])
GET_TASK = ToolSpec(
    name="get_task",
    description="Fetch a task. It is the workspace's.",
    input_schema={"type": "object", "properties": {"id": {"type": "integer"}}, "required": ["id"]},
)


def session(**fields):
    return Session(
        **{"id": "s1", "limits": Limits(seconds=60, steps=20), "models": MODELS} | fields
    )


def own_cgroup():
    with open("/proc/self/cgroup") as file:
        return next(line[4:].strip() for line in file if line.startswith("0::/"))


def until(condition):
    deadline = time.monotonic() + 60
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.01)
    return value


class Controller:
    """The link, with a controller that serves one tool."""

    def __init__(self):
        self.reports = []
        self.handlers = []
        self.up = True

    async def report(self, report):
        self.reports.append(report)

    def on_section(self, _, handler):
        self.handlers.append(handler)

    async def call(self, call, timeout_s=30):
        if not self.up:
            raise LinkDown("the controller cannot be reached")
        if isinstance(call, CallTool):
            return ToolResult(text=f"task {call.arguments['id']}: paint the shed")
        return ToolList(tools=[GET_TASK])

    def spend(self):
        """The calls as the controller keeps them."""
        calls = {}
        for report in list(self.reports):
            if report.cost_usd is not None or report.call_id not in calls:
                calls[report.call_id] = report
        return list(calls.values())


class Rig:
    def __init__(self, provider, account, tools):
        self.account = account
        self.key = account.add_key("ada")
        self.models = MODELS.model_copy(
            update={"api_key": self.key.secret, "base_url": f"{provider.url}/api/v1"}
        )
        self.provider = provider
        self.controller = Controller()
        self.host = Host(self.controller, None, None, None, assignment=ADA)
        self.loop = asyncio.new_event_loop()
        self.relay = None
        for tool in tools:
            self.host.add_tool(tool)

    def run(self, work):
        return asyncio.run_coroutine_threadsafe(work, self.loop).result(60)

    def begin(self, steps=20, budget_usd=100.0):
        async def begin():
            if self.relay:
                await self.relay.close()
            opened = session(models=self.models, limits=Limits(seconds=60, steps=steps))
            self.relay = Relay(opened, budget_usd, self.controller.report)

        self.run(begin())

    def release(self, hold):
        self.provider.loop.call_soon_threadsafe(self.account.holds[hold].set)

    async def serve(self):
        await toolbox.start(self.host)
        self.host.add_route("POST", "/v1/chat/completions", lambda r, _: self.relay.complete(r))
        self.server = AsyncExitStack()
        self.port = await self.server.enter_async_context(listening(self.host.app, port=0))
        self.url = f"http://127.0.0.1:{self.port}"


@contextmanager
def running_rig(*tools):
    account = Account()
    with serve_on_loopback(create_app(account)) as provider:
        rig = Rig(provider, account, tools)
        thread = threading.Thread(target=rig.loop.run_forever, daemon=True)
        thread.start()
        rig.run(rig.serve())
        rig.begin()
        try:
            with httpx.Client(base_url=rig.url, timeout=60, trust_env=False) as rig.http:
                yield rig
        finally:
            rig.run(rig.relay.close())
            rig.run(rig.server.aclose())
            rig.loop.call_soon_threadsafe(rig.loop.stop)
            thread.join()
            rig.loop.close()
