"""What is going on when faults strike. Any of it may be refused or fail; none may go wrong."""

import re

from tests.lab.chaos.world import CUSTOMER, REPOSITORY

MAX_EMPLOYEES = 4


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


def push(world, employee, number):
    """One commit is approved and pushed. A second, on top of it, never is."""
    enter, attempt = f"cd workspace/shop-{number}", f"timeout 30 git push origin HEAD:ai/{number}"
    asked = world.as_employee(
        employee,
        f"""timeout 30 git clone -q https://github.com/{REPOSITORY} workspace/shop-{number}
        {enter} || exit
        seq {number} 200000 | head -5000 > numbers && git add . && git commit -qm 'Count' || exit
        git rev-parse HEAD; {attempt}""",
    )
    if not (request := re.search(r"req_\w+", asked.stderr)):
        return asked
    world.approved.add(asked.stdout.split()[0])
    world.lab.fleet("request", "approve", request[0], check=False)
    return world.as_employee(
        employee,
        f"""{enter} || exit; {attempt}; pushed=$?
        echo more > more && git add . && git commit -qm 'Unapproved' && {attempt}; exit $pushed""",
    )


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
