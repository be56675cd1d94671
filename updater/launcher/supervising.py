"""The launcher's loop.

At most one process is `serving`. Its successor starts beside it and waits, fully loaded, until it
is switched to; the one that served then retires, and may go on finishing the work that it has.
Only the state's current version is ever allowed to serve.
"""

import itertools
import logging
import os
import select
import shutil
import socket
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from typing import Any

from core.errors import Refusal
from updater.channel import Word, receive
from updater.launcher.installation import Installation
from updater.launcher.process import Process
from updater.launcher.state import State

MAX_TRIAL_STARTS = 3
LINK_PROBES = 10
MAX_RESTART_DELAY_S = 10
FULL_DISK_BYTES = 1024 * 1024
TICK_S = 1.0

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Patience:
    start_s: float = 60
    silence_s: float = 20
    retire_s: float = 5
    reload_s: float = 1
    #: A version on trial must reach a controller that has answered for this long.
    link_s: float = 300


@dataclass(frozen=True)
class Question:
    asker: Process
    id: int


class Launcher:
    def __init__(
        self,
        module: str,
        installation: Installation,
        controller_answers: Callable[[], bool],
        patience: Patience,
    ) -> None:
        self._module = module
        self._installation = installation
        self._controller_answers = controller_answers
        self._patience = patience
        self._listeners: dict[str, int] = {}
        self._processes: list[Process] = []
        self._serving: Process | None = None
        self._successor: Process | None = None
        self._retiring: Process | None = None
        self._preparing: Question | None = None
        self._reloading: list[Question] = []
        self._orders = itertools.count()
        self._crashes = 0
        self._next_start = 0.0
        self._next_probe = 0.0
        self._probes_answered = 0

    @property
    def _state(self) -> State:
        return self._installation.state

    @property
    def _retired(self) -> list[Process]:
        return [each for each in self._processes if each not in (self._serving, self._successor)]

    def run(self, stop: socket.socket) -> None:
        """Keep the current version serving until `stop` becomes readable."""
        while True:
            self._reconcile()
            poll = select.poll()
            poll.register(stop, select.POLLIN)
            for process in self._processes:
                poll.register(process.ended, select.POLLIN)
                poll.register(process.channel, select.POLLIN)
            readable = dict(poll.poll(self._wait_s() * 1000))
            if stop.fileno() in readable:
                return self._stop()
            for process in list(self._processes):
                self._listen(process)
                if process.ended in readable:
                    self._bury(process)
                else:
                    process.enforce_deadline()

    def _wait_s(self) -> float:
        now = time.monotonic()
        times = [
            self._next_start,
            self._next_probe,
            *(process.deadline for process in self._processes),
        ]
        return min([TICK_S, *(when - now for when in times if when and when > now)])

    def _reconcile(self) -> None:
        self._installation.save()
        self._check_link()
        current = self._state.current
        if self._serving and self._serving.version != current:
            self._retire(self._serving)
        if not self._serving and self._successor and self._successor.version != current:
            self._discard_successor()
        if not self._serving and not self._successor and time.monotonic() >= self._next_start:
            self._restart()
        successor = self._successor
        if successor and successor.waiting is not None:
            if self._preparing:
                self._answer(self._preparing)
                self._preparing = None
            if not self._serving and not self._retiring:
                self._answer(Question(successor, successor.waiting))
                successor.expect(self._patience.silence_s, "hung before it was ready")
                self._serving, self._successor = successor, None
        if not any(process.owes for process in self._processes):
            while self._reloading:
                self._answer(self._reloading.pop())

    def _restart(self) -> None:
        state = self._state
        if state.on_trial and state.starts >= MAX_TRIAL_STARTS:
            self._abandon(state.current, f"was not ready after {state.starts} starts")
        elif state.on_trial:
            self._installation.change(replace(state, starts=state.starts + 1))
        self._start(self._state.current)

    def _start(self, version: str) -> None:
        log.info("starting %s", version)
        self._successor = Process(self._module, self._installation.folder(version), self._listeners)
        self._successor.expect(self._patience.start_s, "hung while starting")
        self._processes.append(self._successor)
        self._probes_answered = 0

    def _retire(self, process: Process) -> None:
        self._serving, self._retiring = None, process
        self._order(process, Word.RETIRE, self._patience.retire_s)

    def _order(self, process: Process, word: Word, within_s: float) -> None:
        number = next(self._orders)
        if not process.owes:
            process.expect(within_s, f"did not {word} in time")
        process.owes.add(number)
        process.send(word, id=number)

    def _discard_successor(self) -> None:
        if self._successor:
            self._successor.kill("was not needed")
        if self._preparing:
            self._answer(self._preparing, "the update was called off")
        self._successor = self._preparing = None

    def _bury(self, process: Process) -> None:
        process.reap()
        self._processes.remove(process)
        if process is self._retiring:
            self._retiring = None
        if process is self._serving:
            self._serving = None
        elif process is self._successor:
            self._successor = None
        else:
            return
        log.warning("%s %s", process.version, process.cause_of_end)
        if process.version == self._state.current:
            self._judge_current(process)
        elif process.version != self._state.previous:
            self._abandon(process.version, process.cause_of_end, blamed=self._is_blamed(process))
        if self._preparing and not self._successor:
            self._answer(self._preparing, f"{process.version} {process.cause_of_end}")
            self._preparing = None

    def _judge_current(self, process: Process) -> None:
        state = self._state
        if state.previous and self._installation.is_damaged():
            self._abandon(state.current, "has damaged files", blamed=False)
        elif state.on_trial and self._is_blamed(process):
            self._abandon(state.current, process.cause_of_end)
        else:
            delay_s = min(MAX_RESTART_DELAY_S, 0.1 * 2 ** min(self._crashes, 10))
            self._crashes += 1
            self._next_start = time.monotonic() + delay_s

    def _is_blamed(self, process: Process) -> bool:
        """An employee can use up the memory or the disk, and so end a sound release."""
        disk_is_full = shutil.disk_usage(self._installation.root).free < FULL_DISK_BYTES
        return not process.killed_from_outside and not disk_is_full

    def _abandon(self, version: str, reason: str, blamed: bool = True) -> None:
        log.warning("giving up on %s: it %s", version, reason)
        self._installation.change(self._state.abandon(version, reason, blamed=blamed))

    def _check_link(self) -> None:
        """A release that runs but cannot link could never be told to go back."""
        state, now = self._state, time.monotonic()
        if not state.on_trial or state.linked or not (self._serving and self._serving.ready):
            self._next_probe = now + self._patience.link_s / LINK_PROBES
        elif now >= self._next_probe:
            self._next_probe = now + self._patience.link_s / LINK_PROBES
            self._probes_answered = self._probes_answered + 1 if self._controller_answers() else 0
            if self._probes_answered >= LINK_PROBES:
                self._abandon(state.current, "cannot link to a controller that is up")

    def _listen(self, process: Process) -> None:
        while True:
            try:
                packet, descriptors = receive(process.channel)
                try:
                    self._hear(process, packet, descriptors)
                except Refusal as refusal:
                    self._answer(Question(process, packet["id"]), str(refusal))
            except (BlockingIOError, EOFError):
                return
            except (LookupError, TypeError, ValueError):
                # Were the launcher to end of it, nothing would roll the release back.
                process.kill("sent the launcher what it cannot read")

    def _hear(self, process: Process, packet: dict[str, Any], descriptors: list[int]) -> None:
        match packet["word"]:
            case Word.KEEP_LISTENER:
                if packet["name"] in self._listeners:
                    os.close(self._listeners[packet["name"]])
                self._listeners[packet["name"]] = descriptors[0]
            case Word.TAKE_OVER:
                process.waiting, process.deadline = packet["id"], None
            case Word.BEAT:
                self._beat(process)
            case Word.ANSWER:
                process.owes.discard(packet["id"])
                if not process.owes:
                    process.expect(self._patience.silence_s, "hung")
                if process is self._retiring:
                    self._retiring = None
            case Word.LAST_WORDS:
                # Once it serves, an error's text may quote the employee's work.
                detail = "" if process.ready else f": {packet['text']}"
                process.last_words = packet["kind"] + detail
            case _ if "id" not in packet:
                pass  # A remark that only a later image's launcher knows.
            case Word.RELOAD_PREDECESSORS if process is not self._serving:
                self._answer(Question(process, packet["id"]))
            case _ if process is not self._serving:
                raise Refusal("this process no longer serves")
            case _:
                self._serve(Question(process, packet["id"]), packet)

    def _beat(self, process: Process) -> None:
        if not process.owes:
            process.expect(self._patience.silence_s, "hung")
        if process is self._serving:
            self._crashes = 0 if process.ready else self._crashes
            self._installation.change(replace(self._state, starts=0))
            process.ready = True

    def _serve(self, question: Question, packet: dict[str, Any]) -> None:
        state = self._state
        match packet["word"]:
            case Word.RELOAD_PREDECESSORS:
                for process in self._retired:
                    self._order(process, Word.RELOAD, self._patience.reload_s)
                self._reloading.append(question)
                return
            case Word.PREPARE:
                if packet["version"] in state.failed:
                    raise Refusal(state.failed[packet["version"]])
                self._discard_successor()
                self._start(packet["version"])
                self._preparing = question
                return
            case Word.DISCARD:
                self._discard_successor()
            case Word.SWITCH:
                self._switch(undo=packet["undo"])
            case Word.LINKED:
                self._installation.change(replace(state, linked=True))
            case Word.COMMIT:
                self._installation.change(state.commit())
            case Word.ROLL_BACK:
                if state.on_trial:
                    damaged = self._installation.is_damaged()
                    self._abandon(state.current, packet["reason"], blamed=not damaged)
            case Word.DESCRIBE:
                pass
            case _:
                raise Refusal(f"this image's launcher does not know {packet['word']}")
        self._answer(question)

    def _switch(self, undo: bool) -> None:
        state, successor = self._state, self._successor
        if successor is None or successor.waiting is None:
            raise Refusal("the next version ended before its turn")
        try:
            # The trial is recorded first: after a power cut, the launcher must know what to undo.
            self._installation.advance(
                state.undo() if undo else state.begin_trial(successor.version)
            )
        except OSError as error:
            raise Refusal(f"cannot record the switch: {error.strerror}") from error

    def _answer(self, question: Question, refusal: str | None = None) -> None:
        state = asdict(self._state) | {"in_use": [each.version for each in self._processes]}
        question.asker.send(Word.ANSWER, id=question.id, refusal=refusal, state=state)

    def _stop(self) -> None:
        for process in self._processes:
            process.terminate()
        for process in self._processes:
            if not select.select([process.ended], [], [], self._patience.retire_s)[0]:
                process.kill("did not stop")
            process.reap()
