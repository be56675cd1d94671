"""The policy on disk: as a person writes it, or as the controller last sent it."""

import json
import logging
from collections.abc import Callable
from ipaddress import IPv4Address, IPv4Network
from pathlib import Path

from pydantic import BaseModel, ConfigDict, ValidationError

from core.errors import Refusal
from core.link.gateway import ClientPolicy, GatewayPolicy
from core.policy.sites import normalise_entry

MAX_POLICY_BYTES = 16 * 1024 * 1024

log = logging.getLogger(__name__)


class _WrittenPolicy(BaseModel):
    model_config = ConfigDict(extra="forbid")

    clients: dict[IPv4Address, list[str]] = {}
    daemon_sites: list[str] = []
    public_ranges: list[IPv4Network] = []


def parse_written(content: bytes) -> GatewayPolicy:
    written = _WrittenPolicy.model_validate(json.loads(content, object_pairs_hook=_without_repeats))
    daemon_sites = [normalise_entry(site) for site in written.daemon_sites]
    clients = {
        address: ClientPolicy(
            owner=str(address),
            sites=[normalise_entry(site) for site in sites],
            daemon_sites=daemon_sites,
        )
        for address, sites in written.clients.items()
    }
    return GatewayPolicy(clients=clients, public_ranges=written.public_ranges)


def read_policy(path: Path, parse: Callable[[bytes], GatewayPolicy]) -> GatewayPolicy:
    """The policy in a file; one that admits nothing if the file is missing or at fault."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_POLICY_BYTES + 1)
        if len(content) > MAX_POLICY_BYTES:
            raise Refusal(f"it is larger than {MAX_POLICY_BYTES // 2**20} MiB")
        return parse(content)
    except ValidationError as error:
        fault = error.errors()[0]
        cause = f"{' '.join(map(str, fault['loc'])) or 'the top level'}: {fault['msg']}"
    except json.JSONDecodeError as error:
        cause = f"it is not valid JSON ({error})"
    except (OSError, ValueError, RecursionError, Refusal) as error:
        cause = str(error)
    log.error("admitting nothing, because %s cannot be used: %s", path, cause)
    return GatewayPolicy()


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    members: dict[str, object] = {}
    for key, value in pairs:
        if key in members:
            raise Refusal(f"{key!r} is given twice")
        members[key] = value
    return members
