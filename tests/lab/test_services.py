"""The workspace, and the services on a real computer: through Hermes and the `employee` command."""

import itertools
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from lab.handle import wait_until

SITE = "mkdir -p workspace/site && echo '<h1>A draft</h1>' > workspace/site/index.html"
MARK = "trainedAlgorithmicMedia"


def in_session(lab, employee, script, check=True):
    return lab.fleet("session", "run", employee, "--", "bash", "-ec", script, check=check)


@pytest.fixture(scope="module")
def hired(lab, hire_for_module):
    hired = hire_for_module()
    lab.fleet("lab", "workspace", "connect", hired.customer)
    return hired


def test_hermes_does_a_workspaces_task_with_every_service(lab, hired):
    steps = [
        ("get_task", {"number": 1}),
        ("search", {"query": "okapi habitats"}),
        ("read", {"url": "https://example.edu/"}),
        ("terminal", {"command": f"cd && {SITE}"}),
        ("image", {"prompt": "a rocket", "output": "workspace/site/rocket.jpg"}),
        ("preview", {"directory": "workspace/site"}),
        ("complete_task", {"number": 1, "result": "Published."}),
    ]
    turns = [{"calls": [{"name": name, "arguments": arguments}]} for name, arguments in steps]
    script = {"when": "Make a launch page", "turns": [*turns, {"text": "It is up."}]}
    lab.control.request("POST", "/services/openrouter/scripts", script)
    lab.fleet("lab", "workspace", "task", hired.name, "Make a launch page", "--details", "In teal.")

    def workspace_once_ended():
        shown = lab.control.request("GET", f"/services/workspace/{hired.customer}")
        return any(event["type"] == "session.ended" for event in shown["events"]) and shown

    workspace = wait_until(workspace_once_ended, "the session's end, by webhook", 180)
    assert workspace["tasks"][0]["result"] == "Published."
    query = {"containing": "Make a launch page"}
    seen = str(lab.control.request("GET", "/services/openrouter/requests", params=query))
    for result in ("In teal.", "A page of the lab about okapi habitats", "Hello from example.edu"):
        assert result in seen
    kept = [lab.folder.log("controller"), *lab.folder.controller.glob("*.db*")]
    journal = lab.root("computer", hired.name, "journalctl").stdout.encode()
    assert not re.search(b"okapi|a rocket", b"".join([journal, *map(Path.read_bytes, kept)]))
    [url] = [
        each["data"]["url"] for each in workspace["events"] if each["type"] == "preview.deployed"
    ]
    assert MARK in lab.fleet("lab", "run", "--", "curl", "-fsS", f"{url}/rocket.jpg").stdout


def test_the_employee_command_does_the_same(lab, employee):
    script = f"""
        employee search 'launch pages'; employee read example.edu
        picture=$(employee image 'a rocket'); stat -c 'owner: %U' $picture; grep -ao {MARK} $picture
        {SITE}; cd workspace; employee preview site"""
    output = in_session(lab, employee, script).stdout
    for expected in ("1. Example", "Hello from example.edu", "owner: employee", MARK):
        assert expected in output
    url = re.search(r"https://\S+\.pages\.dev", output)[0]
    assert "Made by an AI employee" in lab.fleet("lab", "run", "--", "curl", "-fsS", url).stdout
    [preview] = lab.json("preview", "list", "--employee", employee)
    lab.fleet("preview", "delete", preview["id"], "--yes")
    assert lab.fleet("lab", "run", "--", "curl", "-fsS", url, check=False).returncode


def test_the_tools_have_only_the_employees_rights_and_need_a_session(lab, employee):
    script = "employee preview /var/lib/fleet || employee image x --output /etc/x.jpg"
    refused = in_session(lab, employee, script, check=False)
    assert (refused.returncode, refused.stderr.count("Permission denied")) == (1, 2)
    outside = lab.exec(employee, "employee read example.edu", check=False)
    assert outside.returncode == 1
    assert "work session" in outside.stderr


def test_a_workspaces_messages_arrive_once_though_the_controller_is_killed(lab, hired):
    lab.fleet("employee", "pause", hired.name)
    numbers, sent, restarted = itertools.count(), [], threading.Event()

    def keep_talking(_):
        while not restarted.is_set() and (number := next(numbers)) < 400:
            message = {"employee": hired.name, "text": f"Message {number}"}
            lab.control.request("POST", f"/services/workspace/{hired.customer}/messages", message)
            sent.append(number)

    with ThreadPoolExecutor(4) as pool:
        talking = pool.map(keep_talking, range(4))
        try:
            wait_until(lambda: sent, "the first message")
            lab.fleet("lab", "kill", "controller")
        finally:
            restarted.set()
        list(talking)
    journal = lab.json("journal", "--customer", hired.customer, "--limit", 500)
    assert sum(entry["action"] == "message.send" for entry in journal) == len(sent)
