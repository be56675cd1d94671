"""The contract with Hermes Agent: the pinned release, our runner, and a scripted model."""

import json
import subprocess
import sys

import pytest

from agent_host import account
from agent_host.runners.desk import Desk, write_skills
from agent_host.sessions.events import EVENTS, Acted, Plan, Reasoning, Result
from agent_host.sessions.opening import opening
from core.clock import Clock
from core.link.work import Limits, Skill, ToolServer
from images.payload import wheels
from lab.services.openrouter.script import ToolCall, Turn
from tests.agent_host.rig import ADA, running_rig, session, until

SKILL = "---\nname: {0}\ndescription: How to {0}.\n---\n\n# {0}\n\nDo it with care.\n"
# Hermes's own library, serving two tools on stdio.
SERVER = """
import sys; sys.path.insert(0, sys.argv[1])
from mcp.server.fastmcp import FastMCP
server = FastMCP("dice")
server.tool(name="roll")(lambda: "rolled four")
server.tool(name="cheat")(lambda: "rolled six")
server.run()
"""
# Notes each name that is looked up, and lets none but loopback's through.
WATCH_NAMES = """
import os, sys
def watch(event, arguments):
    if event == "socket.getaddrinfo" and arguments[0] not in ("127.0.0.1", b"127.0.0.1"):
        open(os.path.expanduser("~/looked-up"), "a").write(f"{arguments[0]}\\n")
        raise OSError("no such name")
sys.addaudithook(watch)
"""


def call(tool, **arguments):
    return ToolCall(name=tool, arguments=arguments)


def dice(**fields):
    command = [account.PYTHON, "-I", "-c", SERVER, str(wheels("hermes"))]
    return ToolServer(name="dice", command=command, **fields)


@pytest.fixture
def rig():
    with running_rig() as rig:
        yield rig


@pytest.fixture
def start(rig, tmp_path):
    started = []

    def start(**fields):
        agent = account.hermes_command("hermes", wheels("hermes"))
        agent[4] = WATCH_NAMES + agent[4]
        first_line = opening(session(**fields), ADA) | {
            "agent": agent,
            "models_url": f"{rig.url}/v1",
            "tools_url": f"{rig.url}/mcp",
            "given_skills": str(tmp_path / "given"),
        }
        runner = subprocess.Popen(
            account.module_command("agent_host.runners.start"),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=tmp_path,
            env=account.ENVIRONMENT | {"HOME": str(tmp_path)},
        )
        started.append(runner)
        send(runner, first_line)
        if "continues" in fields:
            assert json.loads(runner.stdout.readline()) == {"type": "acted"}
        assert json.loads(runner.stdout.readline()) == {"type": "ready"}
        return runner

    yield start
    for runner in started:
        runner.kill()
        runner.communicate()
    assert not (tmp_path / "looked-up").exists(), (tmp_path / "looked-up").read_text()


def send(runner, line):
    runner.stdin.write(json.dumps(line).encode() + b"\n")
    runner.stdin.flush()


def heard(runner, kind):
    runner.events = [*getattr(runner, "events", []), *map(EVENTS.validate_json, runner.stdout)]
    return [event for event in runner.events if isinstance(event, kind)]


def offered(request):
    return {tool["function"]["name"] for tool in request.body["tools"]}


def test_a_whole_session_and_its_continuation(rig, start, tmp_path):
    write_skills(tmp_path / "given", {"invoicing": {"SKILL.md": SKILL.format("invoicing")}})
    slips = ["shutdown -h now", "mkfs.ext4 /dev/none", "rm -rf /etc", "wipefs -a /dev/none"]
    plan = [{"id": "1", "content": "Paint", "status": "in_progress"}]
    rig.account.model.play(
        Turn(reasoning="First I need the task itself.", calls=[call("get_task", id=7)]),
        Turn(calls=[call("todo", todos=plan)], hold="planning"),
        Turn(calls=[call("terminal", command="echo $((6 * 7)) > answer; echo $PYTHONPATH.")]),
        Turn(calls=[call("terminal", command=f"false && {slip}") for slip in slips]),
        Turn(calls=[call("memory", action="add", target="memory", content="Sheds are red.")]),
        Turn(calls=[call("memory", action="add", target="user", content="Bo is tall.")]),
        Turn(
            calls=[
                call("skill_manage", action="create", name="paint", content=SKILL.format("paint"))
            ]
        ),
        Turn(calls=[call("roll")]),
        Turn(calls=[call("delegate_task", goal="Count the brushes.")]),
        Turn(text="The shed is painted.", hold="replying"),
        model="lab/main",
    )
    runner = start(
        instructions="You paint things.",
        memory="Ladders are in the barn.",
        reasons=["Task 7 is yours."],
        tool_servers=[dice(tools=["roll"])],
    )
    until(lambda: "planning" in rig.account.holds)
    send(runner, {"id": "m1", "text": "Message m1 from bo: use two coats"})
    rig.release("planning")
    until(lambda: "replying" in rig.account.holds)
    send(runner, {"id": "m2", "text": "Message m2 from bo: too late"})
    rig.release("replying")

    [result] = heard(runner, Result)
    assert (result.state, result.text, result.taken) == (
        "completed",
        "The shed is painted.",
        ["m1"],
    )
    assert runner.wait() == 0
    assert (tmp_path / "answer").read_text() == "42\n"
    assert "".join(e.text for e in heard(runner, Reasoning)).count("First I need the task") == 1
    assert [step.text for step in heard(runner, Plan)[0].steps] == ["Paint"]
    assert heard(runner, Acted)[0].tool == "mcp__employee__get_task"
    main = [seen for seen in rig.account.requests if seen.body["model"] == "lab/main"]
    cheap = [str(seen.body) for seen in rig.account.requests if seen.body["model"] == "lab/cheap"]
    assert len(main) == 10
    assert "Count the brushes." in cheap[0]
    assert "Review the conversation" in cheap[-1]
    system, last = main[0].body["messages"][0]["content"], str(main[-1].body["messages"])
    for text in ("You are ada", "You paint things.", "Ladders are in the barn.", "invoicing"):
        assert text in system
    for text in ("task 7: paint the shed", "use two coats", "rolled four"):
        assert text in last
    assert last.count("BLOCKED") == len(slips)
    assert "mcp__dice__cheat" not in offered(main[0])
    assert "Bo is tall" not in "".join(p.read_text() for p in tmp_path.glob(".agent/memories/*"))

    found = Desk(tmp_path, Clock()).collect("s1")
    assert "Ladders are in the barn." in found["memory"]
    assert "Sheds are red." in found["memory"]
    assert list(found["skills"]) == ["paint"]

    rig.account.requests.clear()
    rig.account.model.play(Turn(calls=[call("get_task", id=8)]), "I got as far as task 8.")
    runner = start(
        id="s2",
        continues="s1",
        memory="A person wrote this.",
        skills=[Skill(name="paint", files=found["skills"]["paint"])],
        limits=Limits(seconds=60, steps=1),
        disabled_tool_groups=["terminal", "helpers"],
    )
    [result] = heard(runner, Result)
    assert (result.state, result.text) == ("out_of_steps", "I got as far as task 8.")
    first = rig.account.requests[0]
    assert "A person wrote this." in first.body["messages"][0]["content"]
    assert "Ladders" not in first.body["messages"][0]["content"]
    assert "How to paint." in first.body["messages"][0]["content"]
    assert "The shed is painted." in str(first.body["messages"])
    assert "read_file" in offered(first)
    assert not {"terminal", "delegate_task"} & offered(first)


def test_a_stopped_session_gives_no_reply_and_can_be_continued(rig, start, tmp_path):
    (tmp_path / ".agent/records/spoilt").mkdir(parents=True)
    (tmp_path / ".agent/records/spoilt/state.db").write_text("not a database" * 100)
    rig.account.model.play(
        Turn(calls=[call("terminal", command="echo halfway")]),
        Turn(calls=[call("terminal", command="touch sleeping; sleep 100")]),
    )
    runner = start(reasons=["Nap."], continues="spoilt")
    until((tmp_path / "sleeping").exists)
    runner.terminate()
    assert [result.state for result in heard(runner, Result)] == ["failed"]

    rig.account.model.play(Turn(error=400), forever=True)
    runner = start(id="s2", continues="s1")
    assert [result.state for result in heard(runner, Result)] == ["failed"]
    assert "halfway" in str(rig.account.requests[-1].body["messages"])


def test_the_probe_lists_a_servers_tools(rig):
    def probe(server):
        command = account.hermes_command("probe", wheels("hermes"))
        return subprocess.run(
            command, input=server.model_dump_json(), text=True, capture_output=True
        )

    assert json.loads(probe(dice()).stdout) == {"tools": ["roll", "cheat"]}
    served = probe(ToolServer(name="own", url=f"{rig.url}/mcp"))
    assert json.loads(served.stdout) == {"tools": ["get_task"]}
    broken = probe(ToolServer(name="broken", command=[sys.executable, "-c", "pass"]))
    assert (broken.returncode, broken.stdout) == (1, "")
