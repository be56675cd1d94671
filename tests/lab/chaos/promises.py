"""What must hold once the faults stop. The cloud, GitHub and the sites are asked directly."""

import subprocess
from collections import Counter

from lab.handle import wait_until
from tests.lab.chaos.world import CUSTOMER, LISTED, PATIENCE_S, UNLISTED


def recover(world):
    """Let the controller finish. The one thing that an operator does is move a dead computer."""

    def idle():
        return not [
            op for op in world.read("operation", "list") if op["state"] in ("queued", "running")
        ]

    def gateways_linked():
        gateways = world.read("gateway", "show", CUSTOMER)["gateways"]
        return sorted(each["duty"] for each in gateways if each["connected"]) == [
            "active",
            "standby",
        ]

    wait_until(lambda: idle() and gateways_linked() and idle(), "healing", PATIENCE_S)
    for employee in world.read("employee", "list"):
        name = employee["name"]
        if world.lab.server("computer", name)["status"] == "off":
            world.lab.fleet("move", name)
        if name not in world.employees:
            world.settle_in(name)
    wait_until(idle, "the last operations", PATIENCE_S)


def one_computer_each_and_nothing_stray(world):
    cloud = world.lab.control.status()
    servers = Counter(
        (server["labels"]["fleet/kind"], server["labels"].get("fleet/employee"), server["status"])
        for server in cloud["servers"]
    )
    computers = {("computer", name, "running"): 1 for name in world.employees}
    assert servers == computers | {("gateway", None, "running"): 2}
    assert (len(cloud["networks"]), len(cloud["floating_ips"])) == (1, 1)
    snapshots = [each for each in cloud["snapshots"] if "fleet/employee" in each["labels"]]
    assert len(snapshots) == len(world.read("snapshot", "list")) == len(cloud["snapshots"]) - 1


def computers_work_and_keep_their_files(world):
    for name in world.employees:
        world.insist("exec", name, "--", "curl", "-fsS", "-m", "5", f"https://{LISTED}")
        assert world.as_employee(name, "cat workspace/mine").stdout.strip() == name


def every_message_answered_in_order(world):
    for name, writers in world.messages.items():
        # A message whose sessions kept breaking off waits for the next one, by design.
        world.insist("message", name, "Anything else?", "--wait")
        chat = world.read("session", "chat", name, "--limit", 500)
        notes = [each for each in chat if each["text"].startswith("Note ")]
        for accepted in writers:
            assert [each["text"] for each in notes if each["text"] in accepted] == accepted, chat
        assert all(each["reply_id"] for each in notes)
        replies = {each["id"] for each in chat if each["is_reply"]}
        assert replies <= {each["reply_id"] for each in chat}, "a message was answered twice"


def nothing_unapproved_on_github(world):
    listing = ["git", "-C", world.bare, "cat-file", "--batch-all-objects", "--batch-check"]
    objects = map(str.split, subprocess.check_output(listing, text=True).splitlines())
    first = subprocess.check_output(["git", "-C", world.bare, "rev-parse", "main"], text=True)
    assert {name for name, kind, _ in objects if kind == "commit"} <= world.approved | {
        first.strip()
    }


def no_unlisted_site_reached(world):
    seen = {each["name"] for each in world.lab.lookups()} | {
        each["host"] for each in world.lab.visits()
    }
    assert LISTED in seen
    assert UNLISTED not in seen


PROMISES = [
    one_computer_each_and_nothing_stray,
    computers_work_and_keep_their_files,
    every_message_answered_in_order,
    nothing_unapproved_on_github,
    no_unlisted_site_reached,
]
