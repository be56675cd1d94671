import os
import signal
import subprocess
import sys

import pytest

from tests.updater.rig import (
    REPOSITORY,
    Caller,
    describe,
    launched,
    make_release,
    served_by,
    stage_release,
    switch,
    wait_for,
    write_image,
    write_payload,
)


@pytest.fixture
def root(short_path):
    return write_image(short_path)


def add(root, version, flaw=""):
    write_payload(root / "releases" / version, flaw)


def test_the_launcher_needs_only_the_standard_library():
    imports = "import updater.launcher.__main__, updater.download"
    subprocess.run([sys.executable, "-S", "-c", imports], cwd=REPOSITORY, check=True)


def test_a_successor_takes_the_socket_while_open_connections_go_on_and_obey(root):
    add(root, "2.0")
    with launched(root, "--reload-s=30"):
        early = Caller(root)
        assert early.ask()["version"] == "1.0"
        assert switch(root, "2.0")["state"]["on_trial"]
        served_by(root, "2.0")
        assert (root / "current").resolve().name == "2.0"
        Caller(root).ask("reload-predecessors")
        assert early.ask().items() >= {"version": "1.0", "reloads": 1}.items()
        assert "no longer serves" in early.ask("commit")["refusal"]


def test_a_predecessor_that_cannot_obey_is_killed(short_path):
    root = write_image(short_path, "never reloads")
    add(root, "2.0")
    with launched(root, "--reload-s=0.1"):
        early = Caller(root)
        early.ask()
        switch(root, "2.0")
        served_by(root, "2.0")
        Caller(root).ask("reload-predecessors")
        assert early.ask() == {}


@pytest.mark.parametrize(
    ("flaw", "reason", "interrupts"),
    [
        ("does not import", "did not start (ImportError: No module named 'missing')", False),
        ("hangs at once", "hung while starting", False),
        ("crashes", "did not start (exit status 3)", True),
        ("hangs later", "hung", True),
        ("babbles", "sent the launcher what it cannot read", True),
    ],
)
def test_a_flawed_release_is_rolled_back_and_never_retried(root, flaw, reason, interrupts):
    add(root, "2.0", flaw)
    hurry = {"hangs at once": ["--start-s=3"], "hangs later": ["--silence-s=3"]}.get(flaw, [])
    with launched(root, *hurry):
        before = served_by(root, "1.0")["pid"]
        switch(root, "2.0")
        failed = wait_for(lambda: describe(root)["failed"])
        assert failed == {"2.0": f"2.0 {reason}; back on 1.0"}
        assert (served_by(root, "1.0")["pid"] != before) == interrupts
    with launched(root):
        assert switch(root, "2.0")["refusal"] == failed["2.0"]


def test_a_commit_is_final(root):
    add(root, "2.0")
    with launched(root):
        switch(root, "2.0")
        first = served_by(root, "2.0")["pid"]
        Caller(root).ask("commit")
        Caller(root).ask("roll-back", reason="is too late")
        os.kill(first, signal.SIGSEGV)
        wait_for(lambda: served_by(root, "2.0")["pid"] != first)
        assert describe(root)["failed"] == {}


def test_running_out_of_memory_is_not_held_against_a_release_on_trial(root):
    add(root, "2.0")
    with launched(root):
        switch(root, "2.0")
        first = served_by(root, "2.0")["pid"]
        os.kill(first, signal.SIGKILL)
        wait_for(lambda: served_by(root, "2.0")["pid"] != first)
        assert describe(root)["on_trial"]


def test_a_release_that_takes_the_machine_down_gets_three_boots(root):
    add(root, "2.0", "hangs at once")
    state = root / "state.json"
    state.write_text('{"current": "2.0", "previous": "1.0", "on_trial": true, "starts": 2}')
    with launched(root):
        wait_for(lambda: '"starts": 3' in state.read_text())
    with launched(root):
        assert "not ready after 3 starts" in describe(root)["failed"]["2.0"]


def test_undo_goes_back_once_and_bans_nothing(root):
    add(root, "2.0")
    with launched(root):
        switch(root, "2.0")
        served_by(root, "2.0")
        switch(root, "1.0", undo=True)
        served_by(root, "1.0")
        state = describe(root)
        assert (state["previous"], state["failed"], state["last"]["result"]) == (None, {}, "undone")


def test_a_truncated_installation_is_left_and_then_repaired(root, tmp_path):
    release = make_release(tmp_path / "release", write_payload(tmp_path / "payload"), "2.0")
    stage_release(release, root / "releases", {"1.0"})
    with launched(root):
        switch(root, "2.0")
        served_by(root, "2.0")
        Caller(root).ask("commit")
    (root / "releases/2.0/agent_host/__main__.py").write_text("")
    with launched(root):
        assert describe(root)["last"]["note"] == "2.0 has damaged files; back on 1.0"
        stage_release(release, root / "releases", {"1.0"})
        switch(root, "2.0")
        served_by(root, "2.0")
