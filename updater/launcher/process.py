"""One running copy of a release, as the launcher sees it."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from updater.channel import HANDOVER_VARIABLE, Word, encode

ENTRY_SCRIPT = Path(__file__).with_name("entry.py")


class Process:
    def __init__(self, module: str, folder: Path, listeners: dict[str, int]) -> None:
        self.version = folder.name
        self.channel, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self.channel.setblocking(False)
        handover = {
            "channel": theirs.fileno(),
            "version": self.version,
            "root": str(folder.parent.parent),
            "listeners": listeners,
        }
        environment = {
            HANDOVER_VARIABLE: json.dumps(handover),
            "PYTHONPATH": str(folder),
            # Rewritten byte code would make the release look damaged.
            "PYTHONDONTWRITEBYTECODE": "1",
        }
        python = [sys.executable, "-PS" if sys.flags.no_site else "-P"]
        with theirs:
            self._child = subprocess.Popen(
                [*python, ENTRY_SCRIPT, module, str(theirs.fileno())],
                env=os.environ | environment,
                cwd=folder if folder.is_dir() else "/",
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno(), *listeners.values()],
            )
        #: Readable once the process has ended.
        self.ended = os.pidfd_open(self._child.pid)
        self.ready = False
        #: Its request to take over, while that is unanswered.
        self.waiting: int | None = None
        #: Ids of our orders that it has yet to answer.
        self.owes: set[int] = set()
        self.last_words = ""
        self.killed_because = ""
        self.deadline: float | None = None
        self._lateness = ""

    def expect(self, within_s: float, otherwise: str) -> None:
        self.deadline, self._lateness = time.monotonic() + within_s, otherwise

    def enforce_deadline(self) -> None:
        if self.deadline is not None and time.monotonic() >= self.deadline:
            self.kill(self._lateness)

    def send(self, word: Word, **fields: object) -> None:
        # One that does not read misses its deadline; one that is gone is about to be reaped.
        with suppress(OSError):
            self.channel.send(encode(word, **fields))

    def terminate(self) -> None:
        self._child.terminate()

    def kill(self, because: str) -> None:
        self.killed_because, self.deadline = self.killed_because or because, None
        self._child.kill()

    def reap(self) -> None:
        self._child.wait()
        self.channel.close()
        os.close(self.ended)

    @property
    def killed_from_outside(self) -> bool:
        """As by the kernel, when someone else has used up the memory."""
        return not self.killed_because and self._child.returncode == -signal.SIGKILL

    @property
    def cause_of_end(self) -> str:
        if self.killed_because:
            return self.killed_because
        status = self._child.returncode
        how = f"signal {-status}" if status < 0 else f"exit status {status}"
        return f"{'crashed' if self.ready else 'did not start'} ({self.last_words or how})"
