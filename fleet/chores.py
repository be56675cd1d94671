"""Runs the subjects' periodic work."""

import logging
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from prometheus_client import Counter

from core.errors import Refusal
from fleet.controller import Controller
from fleet.store.facts import is_frozen
from fleet.subject import Chore

STOP_TIMEOUT_S = 2
FAILURES = Counter("fleet_chore_failures", "Rounds of periodic work that failed.", ["chore"])

log = logging.getLogger(__name__)


def run_once(controller: Controller, chore: Chore) -> None:
    if chore.automation:
        with controller.read() as db:
            if is_frozen(db):
                return
    chore.run(controller)


@contextmanager
def running_chores(controller: Controller, chores: Iterable[Chore]) -> Iterator[None]:
    stopping = threading.Event()

    def repeat(chore: Chore, due: threading.Event) -> None:
        name = f"{chore.run.__module__}.{chore.run.__name__}"
        failures = FAILURES.labels(name)
        with controller.topics.listening(chore.topic or name, due.set):
            while not stopping.is_set():
                try:
                    run_once(controller, chore)
                except Exception as error:
                    failures.inc()
                    log.warning("%s: %s", name, error, exc_info=not isinstance(error, Refusal))
                due.wait(chore.every_s)
                due.clear()

    alarms = [(chore, threading.Event()) for chore in chores]
    threads = [threading.Thread(target=repeat, args=alarm, daemon=True) for alarm in alarms]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stopping.set()
        for _, due in alarms:
            due.set()
        for thread in threads:
            thread.join(STOP_TIMEOUT_S)
