"""Each way of replacing a computer ends with the same employee working, on real machines."""

import pytest

from lab.handle import wait_until

FURNISH = r"""
mkdir -p workspace/shop Documents Pictures/closed .config/chromium && cd workspace/shop
git init -q -b main && git config user.name Ada && git config user.email ada@example.com
mkdir -p node_modules/{patched,left-pad} && echo 1 | tee node_modules/{patched,left-pad}/index.js a
git add a node_modules/patched && git commit -qm first && git switch -qc ai/unpushed
git commit -q --allow-empty -m unpushed && echo 2 >a && git stash -q
ln a ~/Documents/hard && ln -s /usr/bin/python3 python && mkfifo pipe && touch -- $'-new\nline\xff'
head -c 20M /dev/urandom >~/Pictures/closed/photo && chmod 500 ~/Pictures/closed
"""
DESCRIBE = r"""
find workspace/shop Documents Pictures -name left-pad -prune -o -type d -printf '%p %m %u %T@\n' \
    -o -printf '%p %y %m %u %n %T@ %l\n' | sort | sha256sum
find workspace/shop Documents Pictures -name left-pad -prune -o -type f -print0 | sort -z \
    | xargs -0 cat | sha256sum
git -C workspace/shop stash list; git -C workspace/shop log -1 --format=%s ai/unpushed
"""


@pytest.fixture(scope="module")
def ada(lab, hire_for_module):
    name = hire_for_module("--site", "example.com").name
    lab.exec(name, f"set -e; {FURNISH}")
    return name


def at_work(lab, name):
    """What a work session finds, once it has also reached one of the employee's sites."""
    script = f"set -e; curl -sf -o /dev/null https://example.com; {DESCRIBE}"
    return lab.fleet("session", "run", name, "--", "bash", "-c", script).stdout


def servers(lab, name):
    listed = lab.control.status()["servers"]
    return [server["id"] for server in listed if server["labels"].get("fleet/employee") == name]


def test_move_survives_a_killed_controller_and_has_a_way_back(lab, ada):
    before, old = at_work(lab, ada), servers(lab, ada)
    assert "unpushed" in before
    operation = lab.json("move", ada, "--detach")
    wait_until(lambda: len(servers(lab, ada)) == 3, "the helper")
    lab.fleet("lab", "kill", "controller")
    lab.fleet("operation", "wait", operation["id"])
    assert at_work(lab, ada) == before
    assert len(servers(lab, ada)) == 1
    assert servers(lab, ada) != old
    left = {entry["path"] for entry in lab.json("move", ada, "--history")[0]["left_behind"]}
    assert {".config", "workspace/shop/node_modules/left-pad"} <= left
    assert ".bashrc" not in left

    lab.exec(ada, "test ! -e .config && touch Documents/later")
    lab.fleet("move", ada, "--back")
    assert at_work(lab, ada) == before
    lab.exec(ada, "test -d .config/chromium")


def test_dead_computer_moves_and_its_service_and_packages_come_along(lab, ada):
    before = at_work(lab, ada)
    service = "mkdir -p ~/Desktop; touch ~/Desktop/ran-on-$(uname -n); exec sleep infinity"
    lab.exec(ada, f"employee service add clock -- sh -c '{service}'")
    lab.exec(ada, "employee install lab-hello")
    lab.fleet("lab", "kill", "computer", ada)
    lab.fleet("move", ada)
    assert lab.fleet("session", "run", ada, "--", "lab-hello").stdout == "hello from apt\n"
    assert at_work(lab, ada) == before
    wait_until(lambda: not lab.exec(ada, "pgrep -x sleep", check=False).returncode, "the service")
    # The old computer and the new one, but not the helper.
    assert len(lab.exec(ada, "ls Desktop").stdout.split()) == 2


def test_dead_computer_restarts(lab, ada):
    before, old = at_work(lab, ada), servers(lab, ada)
    lab.fleet("lab", "kill", "computer", ada)
    lab.fleet("employee", "restart", ada)
    assert (at_work(lab, ada), servers(lab, ada)) == (before, old)


def test_snapshot_restore(lab, ada):
    before = at_work(lab, ada)
    snapshot = lab.json("snapshot", "create", ada)
    lab.exec(ada, "rm -rf workspace")
    assert "--yes" in lab.fleet("snapshot", "restore", snapshot["id"], check=False).stderr
    lab.fleet("snapshot", "restore", snapshot["id"], "--yes")
    assert at_work(lab, ada) == before


def test_offboard_then_restore_answers_what_came_meanwhile(lab, ada):
    before = at_work(lab, ada)
    lab.fleet("employee", "offboard", ada, "--yes")
    assert servers(lab, ada) == []
    assert f"Handover from {ada}" in lab.fleet("employee", "handover", ada).stdout
    with lab.start("message", ada, "Are you back?", "--wait") as asking:
        lab.fleet("employee", "restore", ada)
        reply, complaint = asking.communicate(timeout=120)
    assert (asking.returncode, bool(reply)) == (0, True), complaint
    assert at_work(lab, ada) == before
    assert lab.fleet("session", "run", ada, "--", "lab-hello").stdout == "hello from apt\n"
    wait_until(lambda: not lab.exec(ada, "pgrep -x sleep", check=False).returncode, "the service")


def test_quarantine_gives_a_clean_computer(lab, ada):
    lab.fleet("employee", "quarantine", ada, "--yes")
    lab.fleet("session", "run", ada, "--", "test", "!", "-e", "workspace/shop")
    assert lab.json("snapshot", "list", ada)[-1]["purpose"] == "evidence"
    assert len(servers(lab, ada)) == 1
