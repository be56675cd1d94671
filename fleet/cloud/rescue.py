"""A scratch server that runs Hetzner's rescue system."""

import itertools
from collections.abc import Callable
from contextlib import suppress

from fleet.cloud import imaging, labels, power
from fleet.cloud.actions import Action
from fleet.cloud.errors import NoCapacity
from fleet.cloud.hetzner import Cloud, Resource, converging
from fleet.cloud.resources import labelled

# It is never booted: a server cannot be made without an image.
STOCK_IMAGE = "debian-12"


def ensure_rescue_server(
    cloud: Cloud, name: str, own: labels.Labels, public_key: str, check_in: Callable[[], None]
) -> Resource:
    key_id = _ensure_key(cloud, name, own, public_key)
    server_id, actions = _find_or_create(cloud, name, own, key_id)
    cloud.actions.wait(actions, cloud.settings.server_start_s, check_in=check_in)
    _enable_rescue(cloud, server_id, key_id)
    power.power_on(cloud, server_id)
    return labelled(cloud, "servers", own)[0]


@converging
def _ensure_key(cloud: Cloud, name: str, own: labels.Labels, public_key: str) -> int:
    key = next(cloud.each("ssh_keys", label_selector=labels.selector(own)), None)
    order = {"name": name, "public_key": public_key, "labels": own}
    return int((key or cloud.request("POST", "/ssh_keys", order)["ssh_key"])["id"])


@converging
def _find_or_create(
    cloud: Cloud, name: str, own: labels.Labels, key_id: int
) -> tuple[int, list[Action]]:
    if found := next(cloud.each("servers", label_selector=labels.selector(own)), None):
        return found["id"], list(cloud.each(f"servers/{found['id']}/actions", status="running"))
    # A snapshot fits only disks as large as its server's, so a larger type is no fallback.
    sizes_gb = imaging.disk_sizes_gb(cloud)
    known = [each for each in cloud.settings.gateway_server_types if each in sizes_gb]
    smallest = [each for each in known if sizes_gb[each] == min(map(sizes_gb.__getitem__, known))]
    for server_type, location in itertools.product(smallest, cloud.settings.locations):
        order = {
            "name": name,
            "labels": own,
            "image": STOCK_IMAGE,
            "server_type": server_type,
            "location": location,
            "public_net": {"enable_ipv4": True, "enable_ipv6": False},
            # Without a key, Hetzner would e-mail a root password.
            "ssh_keys": [key_id],
            "start_after_create": False,
        }
        with suppress(NoCapacity):
            reply = cloud.request("POST", "/servers", order)
            return reply["server"]["id"], [reply["action"], *reply["next_actions"]]
    raise NoCapacity(
        "Hetzner has no capacity for the smallest of `cloud.gateway_server_types`; try again later"
    )


@converging
def _enable_rescue(cloud: Cloud, server_id: int, key_id: int) -> None:
    server = cloud.request("GET", f"/servers/{server_id}")["server"]
    if server["status"] == "off" and not server["rescue_enabled"]:
        cloud.act("servers", server_id, "enable_rescue", {"type": "linux64", "ssh_keys": [key_id]})
