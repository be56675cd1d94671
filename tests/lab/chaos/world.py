"""A lab under chaos, and the record of what was promised in it."""

import json
from dataclasses import dataclass, field
from pathlib import Path

from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_fixed

from core.errors import Refusal
from lab.handle import Lab

CUSTOMER = "acme"
REPOSITORY = "acme/shop"
LISTED, UNLISTED = "example.com", "example.edu"
PATIENCE_S = 120


@dataclass
class World:
    lab: Lab
    folder: Path
    bare: Path
    employees: list[str] = field(default_factory=list)
    # By employee and writer: the texts that the controller accepted, in order. Between two who
    # write at once, no order was promised.
    messages: dict[str, list[list[str]]] = field(default_factory=dict)
    approved: set[str] = field(default_factory=set)
    gateways_killed: int = 0

    def insist(self, *arguments):
        """Repeat a harmless command until the controller is there to take it."""

        patiently = Retrying(
            retry=retry_if_exception_type(Refusal),
            stop=stop_after_delay(PATIENCE_S),
            wait=wait_fixed(0.5),
            reraise=True,
        )
        return patiently(self.lab.fleet, *arguments).stdout

    def read(self, *arguments):
        return json.loads(self.insist(*arguments, "-o", "json"))

    def as_employee(self, name, script):
        """Needs neither the controller nor the gateway, as the employee's own programs do not."""
        return self.lab.root("computer", name, "runuser -l employee -c bash", script, check=False)

    def settle_in(self, name):
        self.insist("site", "allow", name, LISTED)
        self.insist("repo", "link", name, REPOSITORY)
        self.insist(
            "exec", name, "--", "sh", "-c", f"mkdir -p workspace; echo {name} >workspace/mine"
        )
        self.employees.append(name)
