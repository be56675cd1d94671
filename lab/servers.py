"""Finding a lab's server by the names that operators use."""

from collections.abc import Sequence
from enum import StrEnum
from typing import Any

from core.errors import Refusal


class Target(StrEnum):
    GATEWAY = "gateway"
    COMPUTER = "computer"
    SERVER = "server"


def find_server(servers: Sequence[dict[str, Any]], target: Target, name: str) -> dict[str, Any]:
    """A customer's active gateway, an employee's computer, or a server by its name in the cloud.

    During a replacement or a move there are two; the one in service is meant.
    """
    name = name.strip().lower()
    found = [server for server in servers if name in _names(server, target)]
    if not found:
        raise Refusal(f"the lab has no {target} for {name!r}; `fleet lab status` lists its servers")
    if len({server["labels"].get("fleet/customer") for server in found}) > 1:
        raise Refusal(f"several customers have an employee {name!r}; write CUSTOMER/{name}")
    return min(found, key=lambda it: (not it["floating_ips"], it["status"] != "running", it["id"]))


def _names(server: dict[str, Any], target: Target) -> tuple[str, ...]:
    labels = server["labels"]
    if target is Target.SERVER:
        return server["name"], str(server["id"])
    if labels.get("fleet/kind") != target:
        return ()
    if target is Target.GATEWAY:
        return (labels["fleet/customer"],)
    return labels["fleet/employee"], f"{labels['fleet/customer']}/{labels['fleet/employee']}"
