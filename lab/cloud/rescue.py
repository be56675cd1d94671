"""Operations on SSH keys, and the rescue system that admits them."""

import hashlib
import secrets
from base64 import b64decode
from collections.abc import Sequence
from typing import Literal

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.serialization import load_ssh_public_key
from pydantic import Field

from lab.cloud import views
from lab.cloud.backend import RescuingBackend
from lab.cloud.cloud import Cloud
from lab.cloud.errors import ApiError, invalid
from lab.cloud.labels import Labels
from lab.cloud.operations import Call, Input, Operations, require_room, started
from lab.cloud.resources import SshKey
from lab.cloud.views import Json

operation = Operations()


class NewSshKey(Input):
    name: str = Field(min_length=1)
    public_key: str
    labels: Labels = Field(default_factory=dict)


class Rescue(Input):
    type: Literal["linux64"] = "linux64"
    ssh_keys: list[int] = Field(default_factory=list)


@operation("GET", "/ssh_keys")
def list_ssh_keys(cloud: Cloud, call: Call) -> Json:
    keys = call.select(cloud.ssh_keys.values())
    found = [key for key in keys if call.wants("fingerprint", key.fingerprint)]
    return call.page("ssh_keys", found, views.ssh_key)


@operation("GET", "/ssh_keys/{id}")
def get_ssh_key(cloud: Cloud, call: Call) -> Json:
    return {"ssh_key": views.ssh_key(cloud.ssh_keys[call.id])}


@operation("POST", "/ssh_keys")
def create_ssh_key(cloud: Cloud, call: Call) -> Json:
    order = call.read(NewSshKey)
    try:
        load_ssh_public_key(order.public_key.encode())
    except (ValueError, UnsupportedAlgorithm):
        raise invalid("public_key", "is not an OpenSSH public key") from None
    blob = b64decode(order.public_key.split()[1])
    fingerprint = hashlib.md5(blob, usedforsecurity=False).digest().hex(":")
    require_room(cloud, call, cloud.ssh_keys, order.name)
    if any(key.fingerprint == fingerprint for key in cloud.ssh_keys.values()):
        raise ApiError("uniqueness_error", "an SSH key with the same fingerprint exists")
    key = SshKey(
        id=cloud.new_id(), created=cloud.clock.now(), fingerprint=fingerprint, **order.model_dump()
    )
    cloud.ssh_keys[key.id] = key
    return {"ssh_key": views.ssh_key(key)}


@operation("DELETE", "/ssh_keys/{id}")
def delete_ssh_key(cloud: Cloud, call: Call) -> None:
    del cloud.ssh_keys[cloud.ssh_keys[call.id].id]


@operation("POST", "/servers/{id}/actions/enable_rescue")
def enable_rescue(cloud: Cloud, call: Call) -> Json:
    """It takes effect at the next boot, and for that boot only."""
    server = cloud.servers[call.id]
    server.require_idle()
    keys = public_keys(cloud, call.read(Rescue).ssh_keys)
    if not isinstance(cloud.backend, RescuingBackend):
        raise ApiError("forbidden", "the servers of this lab have no rescue system")

    async def work() -> None:
        server.rescue_keys = keys

    action = cloud.act(call.operation, [server], work)
    return started(action) | {"root_password": secrets.token_urlsafe(15)}


def public_keys(cloud: Cloud, ids_or_names: Sequence[int | str]) -> list[str]:
    known = {str(ref): key for key in cloud.ssh_keys.values() for ref in (key.id, key.name)}
    if any(str(wanted) not in known for wanted in ids_or_names):
        raise invalid("ssh_keys", "an SSH key does not exist")
    return [known[str(wanted)].public_key for wanted in ids_or_names]
