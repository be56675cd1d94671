"""Drives a lab from outside, through the `fleet` command: for the demo, tests and benchmarks."""

import json
import os
import subprocess
from collections.abc import Callable
from typing import Any, TypeVar

from tenacity import Retrying, retry_if_result, stop_after_delay, wait_exponential

from core.errors import Refusal
from lab.client import LabClient
from lab.entering import on_machine
from lab.layout import FLEET, LabFolder
from lab.servers import Target, find_server

Value = TypeVar("Value")
Done = subprocess.CompletedProcess[str]

_COMMAND_TIMEOUT_S = 240
# With these, commands meant for the lab would go to an operator's real controller.
_CHOOSE_A_CONTROLLER = ("FLEET_URL", "FLEET_TOKEN", "FLEET_CA", "FLEET_CONTEXT")


def wait_until(probe: Callable[[], Value | None], what: str, timeout_s: float = 60) -> Value:
    """Return the probe's first true value."""

    def give_up(_: object) -> None:
        raise Refusal(f"waited {timeout_s:g} s for {what}")

    value: Value = Retrying(
        retry=retry_if_result(lambda value: not value),
        wait=wait_exponential(0.05, max=1),
        stop=stop_after_delay(timeout_s),
        retry_error_callback=give_up,
    )(probe)  # type: ignore[assignment]
    return value


class Lab:
    def __init__(self, folder: LabFolder) -> None:
        self.folder = folder
        self.control = LabClient(folder)
        inherited = {k: v for k, v in os.environ.items() if k not in _CHOOSE_A_CONTROLLER}
        self.environment = inherited | {"FLEET_HOME": str(folder.home)}

    def fleet(self, *arguments: object, stdin: str = "", check: bool = True) -> Done:
        return self._run([str(FLEET), *map(str, arguments)], stdin, check)

    def json(self, *arguments: object) -> Any:
        """What a reporting command prints with `-o json`."""
        return json.loads(self.fleet(*arguments, "-o", "json").stdout)

    def start(self, *arguments: object) -> subprocess.Popen[str]:
        """Start a `fleet` command with its three streams piped. The caller ends it."""
        return subprocess.Popen(
            [FLEET, *map(str, arguments)],
            env=self.environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def exec(self, employee: str, script: str, stdin: str = "", check: bool = True) -> Done:
        """Run a shell script as the employee, by the operator's way in."""
        return self.fleet("exec", employee, "--", "bash", "-c", script, stdin=stdin, check=check)

    def server(self, target: str, name: str) -> dict[str, Any]:
        """The cloud's view of a "gateway" CUSTOMER, a "computer" EMPLOYEE or a "server" NAME."""
        return find_server(self.control.status()["servers"], Target(target), name)

    def root(
        self, target: str, name: str, script: str, stdin: str = "", check: bool = True
    ) -> Done:
        """Run a shell script as root on a machine, needing neither network nor controller."""
        command = on_machine(self.folder, self.server(target, name)["id"], ["bash", "-c", script])
        return self._run(command, stdin, check)

    def lookups(self) -> list[dict[str, Any]]:
        """Every query that the lab's resolver has had: client, name, type."""
        return self._entries("dns")

    def visits(self) -> list[dict[str, Any]]:
        """Every TLS hello and request that its sites have had: event, host, client, path…"""
        return self._entries("sites")

    def _entries(self, log: str) -> list[dict[str, Any]]:
        whole_lines = self.folder.log(log).read_text().split("\n")[:-1]
        return [json.loads(line) for line in whole_lines]

    def _run(self, command: list[str], stdin: str, check: bool) -> Done:
        done = subprocess.run(
            command,
            input=stdin,
            env=self.environment,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_COMMAND_TIMEOUT_S,
        )
        if check and done.returncode:
            shown = " ".join(command[1:] if command[0] == str(FLEET) else command[-1:])
            said = (done.stderr or done.stdout).strip()
            raise Refusal(f"`{shown}` ended with status {done.returncode}: {said}")
        return done
