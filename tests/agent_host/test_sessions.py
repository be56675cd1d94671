import asyncio
import json
import os
import socket
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_host import account, units
from agent_host.callers import SocketOwner, identify, socket_owner
from agent_host.gate import Running
from agent_host.sessions import output
from agent_host.sessions.events import EVENTS, Exited, Output, Result
from agent_host.sessions.keeper import new_entry
from agent_host.sessions.ledger import Ledger
from agent_host.sessions.opening import opening
from agent_host.sessions.progress import Progress
from agent_host.sessions.verdict import Facts, verdict
from core.link.work import ChatMessage, Conversation, Outcome, PlanStep
from tests.agent_host.rig import ADA, MODELS, Controller, own_cgroup, session

HELLO = ChatMessage(id="m1", author="bo", text="How is the shed?")


def result(state, taken=()):
    return Result(type="result", state=state, text="said", taken=list(taken))


def exited(status):
    return Exited(type="exited", status=status)


@pytest.mark.parametrize(
    ("facts", "outcome", "answered"),
    [
        ({"last_word": result("completed", ["m2", "forged"])}, Outcome.COMPLETED, ["m1", "m2"]),
        ({"last_word": result("completed"), "provider_down": True}, Outcome.COMPLETED, ["m1"]),
        ({"last_word": result("out_of_steps")}, Outcome.OUT_OF_STEPS, ["m1"]),
        ({"last_word": result("failed", ["m2"])}, Outcome.FAILED, []),
        ({"last_word": result("failed"), "provider_down": True}, Outcome.PROVIDER_OUTAGE, []),
        ({"last_word": result("failed"), "cap": Outcome.OUT_OF_BUDGET}, Outcome.OUT_OF_BUDGET, []),
        ({"last_word": result("failed"), "cut": Outcome.OUT_OF_TIME}, Outcome.OUT_OF_TIME, []),
        ({"last_word": exited(0), "fetched": ["m4"]}, Outcome.COMPLETED, ["m1", "m4"]),
        ({"last_word": exited(3)}, Outcome.COMPLETED, []),
        ({"last_word": exited(0), "cut": Outcome.STOPPED}, Outcome.STOPPED, []),
        ({}, Outcome.FAILED, []),
    ],
)
def test_messages_are_answered_only_by_a_reply(facts, outcome, answered):
    ended = verdict(Facts(opened_with=["m1"], handed=["m2", "m3"], stdout=b"said\n", **facts))
    assert (ended["outcome"], ended["answered"]) == (outcome, answered)
    assert ended["reply"] == ("said" if answered else "")


@given(
    st.lists(st.text(max_size=900), max_size=6), st.integers(0, 40), st.booleans(), st.booleans()
)
def test_working_on_now_is_bounded_and_keeps_chats_private(thoughts, steps, chat, reached):
    progress = Progress("s1", chat, reached_by_chat=reached)
    progress.plan([PlanStep(text="step", status="pending")] * steps)
    for thought in thoughts:
        progress.think(thought)
    reasoning = "" if reached else "".join(thoughts)[-2000:]
    note = progress.news()
    if chat or not (steps or reasoning):
        assert note is None
    else:
        assert (len(note.plan), note.reasoning) == (min(steps, 30), reasoning)
    assert progress.news() is None
    assert progress.news(last=True) == note


def test_output_is_gathered_into_few_reports_up_to_its_limit(monkeypatch):
    monkeypatch.setattr(output, "MAX_OUTPUT_BYTES", 1000)
    controller = Controller()

    async def write():
        outbox = output.Outbox("s1", controller.report)
        for stream, data in [("stdout", b"\xff")] * 900 + [
            ("log", b"x"),
            ("stdout", b"y" * 100),
        ] * 2:
            outbox.add(stream, data)
        await outbox.flush()

    asyncio.run(write())
    sent = [(report.stream, report.data) for report in controller.reports]
    assert sent == [("stdout", b"\xff" * 900 + b"y" * 100), ("log", b"x")]


def test_the_ledger_outlasts_a_restart_but_not_a_clone_and_holds_no_key(tmp_path):
    path = tmp_path / "sessions.json"
    opened = session(models=MODELS.model_copy(update={"api_key": "sk-or-secret"}), messages=[HELLO])
    Ledger(path, "m1").begin(new_entry(opened))
    assert "sk-or-secret" not in path.read_text() + json.dumps(opening(opened, ADA)) + repr(opened)
    ending = Ledger(path, "m1").open.ending
    assert (ending.outcome, ending.seen, ending.answered) == (Outcome.INTERRUPTED, ["m1"], [])
    assert Ledger(path, "clone").open is None
    Ledger(path, "m1").finish("s1")
    assert Ledger(path, "m1").has_finished("s1")


@pytest.fixture
def run_command(tmp_path):
    def run(*command, **fields):
        line = json.dumps(opening(session(command=list(command), **fields), ADA))
        with subprocess.Popen(
            account.module_command("agent_host.runners.start"),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=account.ENVIRONMENT | {"HOME": str(tmp_path)},
        ) as runner:
            runner.stdin.write(f"{line}\n".encode())
            runner.stdin.flush()
            events = [EVENTS.validate_json(line) for line in runner.stdout]
        written = [event for event in events if isinstance(event, Output)]
        stdout = b"".join(event.data for event in written if event.stream == "stdout")
        return stdout, events[-1].status

    return run


@pytest.mark.parametrize(
    ("script", "stdout", "status"),
    [
        (r"printf '\377\0'; echo no >&2; exit 7", b"\xff\0", 7),
        ("head -c 3000000 /dev/zero", bytes(3_000_000), 0),
        ("kill -9 $$", b"", 137),
        ("(while echo . >&2; do sleep 0.1; done) & echo left", b"left\n", 0),
        ("echo $OPENAI_MODEL $OPENAI_BASE_URL", b"lab/main http://127.0.0.1:770/v1\n", 0),
    ],
    ids=["bytes", "much", "signal", "pipes-held", "environment"],
)
def test_a_command_passes_its_output_and_status(run_command, script, stdout, status):
    assert run_command("sh", "-c", script) == (stdout, status)


@pytest.mark.parametrize(
    ("words", "status", "left"),
    [
        ("-rf ~", 1, "link work"),
        ("-rf -- ~/work/..", 1, "link work"),
        ("-rf ~/link/", 1, "link work"),
        ("-rf ~/link", 0, "work"),
        ("-rf ~/work ~/absent", 0, "link"),
    ],
)
def test_a_slip_with_rm_is_refused_whatever_the_runner(run_command, tmp_path, words, status, left):
    (tmp_path / "work").mkdir()
    (tmp_path / "link").symlink_to(tmp_path)
    assert run_command("sh", "-c", f"rm {words}") == (b"", status)
    assert [name for name in ("link", "work") if (tmp_path / name).exists()] == left.split()


def test_a_missing_command_ends_as_in_a_shell(run_command):
    assert run_command("no-such-program") == (b"", 127)


def test_a_command_reads_the_whole_opening(run_command):
    given = {"instructions": "Paint.", "brief": "We sell sheds.", "memory": "Sheds are red."}
    listed = {"repositories": ["acme/sheds"], "news": ["Push approved."], "reasons": ["Task 7."]}
    earlier = Conversation(
        summary="Bo wants red.", history=[HELLO.model_copy(update={"text": "Hi"})]
    )
    stdout, _ = run_command("cat", messages=[HELLO], conversation=earlier, **given, **listed)
    expected = [*given.values(), *(texts[0] for texts in listed.values())]
    for text in [*expected, "Bo wants red.", "bo: Hi", "bo: How is the shed?"]:
        assert text in stdout.decode()


def test_a_program_has_finished_though_another_holds_its_pipes(monkeypatch):
    monkeypatch.setattr(units, "DRAIN_S", 0.2)
    script = "(while echo . >&2; do sleep 0.1; done) & echo left; exit 3"
    finished = asyncio.run(units.run(["sh", "-c", script]))
    assert (finished.status, finished.output) == (3, "left\n")


def test_a_caller_is_known_by_its_open_socket():
    cgroup = own_cgroup()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        with socket.create_connection(listener.getsockname()) as client:
            ends = client.getsockname(), client.getpeername()
            owner = socket_owner(*ends)
        assert socket_owner(*ends) is None
    assert owner.uid == os.getuid()
    assert identify(owner, Running("s1", cgroup)).session_id == "s1"
    assert identify(owner, None).session_id is None
    assert identify(SocketOwner(0, owner.cgroup_id + 1), Running("s1", cgroup)).session_id is None
