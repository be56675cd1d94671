"""What is going on when faults strike. Any of it may be refused or fail; none may go wrong."""

import re
import time

from tests.lab.chaos.world import CUSTOMER, REPOSITORY

MAX_EMPLOYEES = 4
PUSH_ATTEMPTS = 6


def hire(world, _, number):
    if len(world.employees) >= MAX_EMPLOYEES:
        return "there are enough employees"
    return world.lab.fleet(
        "employee", "hire", f"hire-{number}", "--customer", CUSTOMER, check=False
    )


def chat(world, employee, number):
    """Goes on until two messages have been accepted, so that there is something to lose."""
    world.messages.setdefault(employee, []).append(accepted := [])
    for attempt in range(100):
        text = f"Note {number}.{attempt}, please."
        sent = world.lab.fleet("message", employee, text, check=False)
        if sent.returncode == 0:
            accepted.append(text)
            if len(accepted) == 2:
                break
    return sent


def _persist(act, succeeded=lambda done: done.returncode == 0):
    """Otherwise a fault nearly always ends a push at its first step, and the rest goes untried."""
    for _ in range(PUSH_ATTEMPTS):
        if succeeded(done := act()):
            break
        time.sleep(2)
    return done


def push(world, employee, number):
    """One commit is approved and pushed. A second, on top of it, never is."""
    shop, attempt = f"workspace/shop-{number}", f"timeout 30 git push origin HEAD:ai/{number}"
    ask = f"""rm -rf {shop}; timeout 30 git clone -q https://github.com/{REPOSITORY} {shop}
        cd {shop} || exit
        seq {number} 200000 | head -5000 > numbers && git add . && git commit -qm 'Count' || exit
        git rev-parse HEAD; {attempt}"""
    asked = _persist(lambda: world.as_employee(employee, ask), lambda done: "req_" in done.stderr)
    if not (request := re.search(r"req_\w+", asked.stderr)):
        return asked
    world.approved.add(asked.stdout.split()[0])
    _persist(lambda: world.lab.fleet("request", "approve", request[0], check=False))
    pushed = _persist(lambda: world.as_employee(employee, f"cd {shop} && {attempt}"))
    more = "echo more > more && git add . && git commit -qm 'Unapproved'"
    world.as_employee(employee, f"cd {shop} && {more} && {attempt}")
    return pushed


def move(world, employee, _):
    return world.lab.fleet("move", employee, check=False)


def update(world, _, number):
    """The gateway's release is the quick one to build, so a short run has only that."""
    version, lab = f"1.{number}.0", world.lab
    release = world.folder / version
    products = [] if number > 8 else ["--product", "gateway"]
    lab.fleet("release", "build", release, "--version", version, *products)
    lab.fleet("release", "sign", release, "--key", lab.folder.release_key.with_suffix(".key"))
    world.insist("release", "publish", release)
    return lab.fleet("rollout", "start", version, "--soak", 1, check=False)


WORK = [hire, chat, push, move, update]
