"""Making a server exactly once, in the first place that has room."""

import itertools
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from fleet.cloud import labels
from fleet.cloud.actions import Action
from fleet.cloud.errors import ActionFailed, CloudBusy, CloudError, NoCapacity, NotOffered
from fleet.cloud.hetzner import Cloud, Resource, converging
from fleet.cloud.resources import delete, find_own, look_up

COOL_DOWN_S = 300
TRIES = 3


@dataclass(frozen=True)
class ServerPlan:
    name: str
    labels: labels.Labels
    image_id: int
    network_id: int
    public: bool
    user_data: str
    server_types: Sequence[str]
    locations: Sequence[str]


def ensure_server(cloud: Cloud, plan: ServerPlan, check_in: Callable[[], None]) -> Resource:
    """Return the server once it runs and is attached. One that comes up broken is made again."""
    for _ in range(TRIES):
        server_id, actions = _find_or_create(cloud, plan)
        failure = CloudError("Hetzner made the server, but did not start and attach it")
        try:
            # A private server knocks at its gateway once it has booted, which hurries the wait.
            cloud.actions.wait(actions, cloud.settings.server_start_s, not plan.public, check_in)
        except ActionFailed as error:
            failure = error
        server = look_up(cloud, "servers", server_id)
        if server and server["status"] == "running" and server["private_net"]:
            return server
        if server and server["labels"].get(labels.OPERATION) != plan.labels.get(labels.OPERATION):
            # Adopted after a restore from a backup: its disk may hold somebody's work.
            raise CloudError(
                f"the server {plan.name} exists, but is not running on its network; "
                "start it in Hetzner's console, or delete it there, and try again"
            )
        delete(cloud, "servers", server_id)
    raise failure


@converging
def _find_or_create(cloud: Cloud, plan: ServerPlan) -> tuple[int, list[Action]]:
    if found := find_own(cloud, "servers", plan.name, plan.labels):
        if found["status"] == "deleting":
            raise CloudBusy(f"an earlier {plan.name} is still being deleted")
        return found["id"], list(cloud.each(f"servers/{found['id']}/actions", status="running"))
    refusals: list[CloudError] = []
    for server_type, location in _places(cloud, plan):
        wanted = {
            "name": plan.name,
            "labels": plan.labels,
            "image": str(plan.image_id),
            "server_type": server_type,
            "location": location,
            "networks": [plan.network_id],
            "public_net": {"enable_ipv4": plan.public, "enable_ipv6": False},
            "user_data": plan.user_data,
            "start_after_create": True,
        }
        try:
            reply = cloud.request("POST", "/servers", wanted)
        except (NoCapacity, NotOffered) as refusal:
            refusals.append(refusal)
            cloud.sold_out_at[server_type, location] = time.monotonic()
            continue
        return reply["server"]["id"], [reply["action"], *reply["next_actions"]]
    if all(isinstance(refusal, NotOffered) for refusal in refusals):
        raise NotOffered(f"{refusals[0]}; `fleet doctor` checks the settings' server types")
    raise NoCapacity(
        f"Hetzner has no capacity for {' or '.join(plan.server_types)} in "
        f"{', '.join(plan.locations)}; try again later, or add server types in the settings"
    )


def _places(cloud: Cloud, plan: ServerPlan) -> list[tuple[str, str]]:
    """In the order of the settings, but those lately sold out come last."""
    since = time.monotonic() - COOL_DOWN_S
    places = itertools.product(plan.server_types, plan.locations)
    return sorted(places, key=lambda place: cloud.sold_out_at.get(place, since) > since)
