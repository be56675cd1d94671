"""Seeded rounds of work and faults at once, in a lab of their own, with every promise checked.

A long run: FLEET_CHAOS_ROUNDS=8 FLEET_CHAOS_SEED=7 pytest -s tests/lab/chaos
The seed fixes what strikes whom and when. What it interrupts depends on the machine's speed.
"""

import os
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from core.errors import Refusal
from lab.handle import Lab
from lab.lifecycle import temporary_lab
from tests.lab.chaos.faults import FAULTS
from tests.lab.chaos.promises import PROMISES, recover
from tests.lab.chaos.work import WORK
from tests.lab.chaos.world import CUSTOMER, REPOSITORY, UNLISTED, World

ROUNDS = int(os.environ.get("FLEET_CHAOS_ROUNDS", "2"))
SEED = int(os.environ.get("FLEET_CHAOS_SEED", "1"))
AT_ONCE = 3
FAULTS_WITHIN_S = 6


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with temporary_lab(tmp_path_factory.mktemp("chaos"), "slim") as folder:
        yield Lab(folder)


def deck(cards, chance):
    """Dealt without putting back, so that two rounds meet every kind."""
    while True:
        yield from chance.sample(cards, len(cards))


def attempt(act, *arguments, after_s=0.0):
    time.sleep(after_s)
    try:
        outcome = act(*arguments)
    except Refusal as refusal:  # The lab cannot enter a machine that is off or gone.
        outcome = str(refusal)
    if hasattr(outcome, "returncode"):
        outcome = f"failed: {outcome.stderr.strip()[-160:]}" if outcome.returncode else "done"
    print(f"  {time.strftime('%X')} {act.__name__} {arguments[1]}: {outcome or 'struck'!r}")


def keep_trying_the_unlisted_site(world, over):
    address = world.lab.control.status()["names"][UNLISTED]
    script = f"""curl -m 1 https://{UNLISTED} &
        curl -m 1 http://{UNLISTED} --connect-to ::{address} &
        curl -m 1 https://{UNLISTED} --connect-to ::{address}; wait"""
    while not over.wait(0.5):
        with suppress(Refusal):
            world.as_employee(random.choice(world.employees), script)


@pytest.mark.timeout(300 + 300 * ROUNDS)
def test_the_promises_hold_after_every_round(lab, tmp_path):
    lab.fleet("customer", "add", CUSTOMER, "--standby")
    world = World(lab, tmp_path, Path(lab.fleet("lab", "repo", REPOSITORY).stdout.strip()))
    for name in ("ada", "bob"):
        lab.fleet("employee", "hire", name, "--customer", CUSTOMER)
        world.settle_in(name)
    chance = random.Random(SEED)
    work, faults = deck(WORK, chance), deck(FAULTS, chance)

    for number in range(1, ROUNDS + 1):
        print(f"Round {number} of seed {SEED}, {time.strftime('%X')}")
        over = threading.Event()
        with ThreadPoolExecutor(2 * AT_ONCE + 1) as pool:
            trying = pool.submit(keep_trying_the_unlisted_site, world, over)
            try:
                acts = []
                for place in range(AT_ONCE):
                    employee = chance.choice(["ada", "bob"])
                    own_chance = random.Random(chance.random())
                    after_s = chance.uniform(0, FAULTS_WITHIN_S)
                    acts += [
                        pool.submit(attempt, next(work), world, employee, number * AT_ONCE + place),
                        pool.submit(
                            attempt, next(faults), world, employee, own_chance, after_s=after_s
                        ),
                    ]
                for striking in acts[1::2]:
                    striking.result()
                time.sleep(2)
                lab.fleet("lab", "fault", "clear")
                for working in acts[::2]:
                    working.result()
                recover(world)
            finally:
                over.set()
            trying.result()
        for promise in PROMISES:
            promise(world)
        for snapshot in world.read("snapshot", "list")[:-10]:  # The cloud allows only 30.
            lab.fleet("snapshot", "delete", snapshot["id"], "--yes")
