"""The workspace's tools that need a yes: mail, publishing, payment, deletion."""

import hashlib
import json
from typing import Any

from fleet.employees.tables import Employee
from fleet.errors import TooLarge
from fleet.requests import lifecycle
from fleet.requests.rules import Kind
from fleet.requests.tables import Request, State
from fleet.store.database import Transaction

MAX_ARGUMENT_BYTES = 1024 * 1024


def use_or_file(
    db: Transaction, employee: Employee, tool: str, arguments: dict[str, Any]
) -> str | None:
    """None if an approval of exactly this call was just spent; else what to tell the caller."""
    canonical = json.dumps(arguments, sort_keys=True).encode()
    if len(canonical) > MAX_ARGUMENT_BYTES:
        raise TooLarge("a call that needs approval can have at most 1 MiB of arguments")
    exactly = hashlib.sha256(canonical).hexdigest()
    same = lifecycle.open_requests(db, employee, Kind.ACT, place=tool, exactly=exactly)
    if same and same[0].state is State.APPROVED:
        lifecycle.move(db, same[0], State.DONE, lifecycle.actor_of(employee), "the tool was called")
        return None
    new = Request(
        kind=Kind.ACT, place=tool, exactly=exactly, summary=f"call {tool}", change=arguments
    )
    request = same[0] if same else lifecycle.file(db, employee, new)
    return (
        f"Not done yet: request {request.id} waits for a person. Carry on with other work; once it "
        f"is approved, call {tool} again with the same arguments."
    )
