"""Taking a server's snapshot exactly once. Snapshots have no unique name, so labels stand in."""

from collections.abc import Callable

from fleet.cloud import labels
from fleet.cloud.actions import Action
from fleet.cloud.errors import ActionFailed, CloudError
from fleet.cloud.hetzner import Cloud, Resource, converging
from fleet.cloud.resources import delete, labelled

TRIES = 3


@converging
def all_snapshots(cloud: Cloud) -> list[Resource]:
    return list(cloud.each("images", type="snapshot"))


@converging
def disk_sizes_gb(cloud: Cloud) -> dict[str, int]:
    """By the name of each server type."""
    return {each["name"]: each["disk"] for each in cloud.each("server_types")}


def ensure_snapshot(
    cloud: Cloud,
    server_id: int,
    identity: labels.Labels,
    further: labels.Labels,
    description: str,
    check_in: Callable[[], None],
) -> Resource:
    """Return the one available snapshot with the labels `identity`."""
    order = {"type": "snapshot", "description": description, "labels": identity | further}
    failure = CloudError("Hetzner did not finish the snapshot")
    for _ in range(TRIES):
        actions = _find_or_create(cloud, server_id, identity, order)
        try:
            cloud.actions.wait(actions, cloud.settings.server_start_s, check_in=check_in)
        except ActionFailed as error:
            failure = error
        found = labelled(cloud, "images", identity)
        kept = next((image for image in found if image["status"] == "available"), None)
        for image in found:
            if image is not kept and (kept or image["status"] != "creating"):
                delete(cloud, "images", image["id"])
        if kept:
            return kept
    raise failure


@converging
def _find_or_create(
    cloud: Cloud, server_id: int, identity: labels.Labels, order: object
) -> list[Action]:
    if any(cloud.each("images", label_selector=labels.selector(identity))):
        return list(cloud.each(f"servers/{server_id}/actions", status="running"))
    return [cloud.request("POST", f"/servers/{server_id}/actions/create_image", order)["action"]]
