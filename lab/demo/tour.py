"""What a scene can do: narrate, run commands in view, and check what happened."""

import shlex
import textwrap
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from rich.console import Console
from rich.text import Text

from core.errors import Refusal
from lab.handle import Done, Lab


class Tour:
    def __init__(self, lab: Lab, console: Console) -> None:
        # For what happens out of view.
        self.lab = lab
        self._console = console

    def say(self, text: str) -> None:
        self._console.print(Text(text))

    def run(self, command: str, fails: bool = False) -> Done:
        """Show a `fleet …` command and its output. The tour stops unless it ends as foretold."""
        return self.run_together([command], fails)[0]

    def run_together(self, commands: Sequence[str], fails: bool = False) -> list[Done]:
        with ThreadPoolExecutor(len(commands)) as pool:
            outcomes = list(pool.map(self._timed, commands))
        for command, (done, seconds) in zip(commands, outcomes, strict=True):
            self._show(command, done, seconds)
            if bool(done.returncode) != fails:
                raise Refusal(f"the tour stops: `{command}` should have {_ending(fails)}")
        return [done for done, _ in outcomes]

    def check(self, holds: object, claim: str) -> None:
        """State a finding, or stop the tour if it is not so."""
        if not holds:
            raise Refusal(f"the tour stops, because this is not so: {claim}")
        self._console.print(Text.assemble(("ok ", "bold green"), claim))

    def _timed(self, command: str) -> tuple[Done, float]:
        started = time.monotonic()
        done = self.lab.fleet(*shlex.split(command.removeprefix("fleet ")), check=False)
        return done, time.monotonic() - started

    def _show(self, command: str, done: Done, seconds: float) -> None:
        status = f", exit status {done.returncode}" if done.returncode else ""
        heading = Text.assemble((f"$ {command}", "bold"), (f"  ({seconds:.1f} s{status})", "dim"))
        self._console.print(heading)
        # When a command succeeds, its stderr is only progress.
        if output := (done.stdout + (done.stderr if done.returncode else "")).rstrip():
            self._console.print(Text.from_ansi(textwrap.indent(output, "  ")))


def _ending(fails: bool) -> str:
    return "been refused" if fails else "succeeded"


@dataclass(frozen=True)
class Scene:
    order: int
    title: str
    play: Callable[[Tour], None]
