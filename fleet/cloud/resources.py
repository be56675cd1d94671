"""Finding and deleting any of the fleet's cloud resources."""

from contextlib import suppress

from fleet.cloud import labels
from fleet.cloud.errors import CloudError, CloudNotFound
from fleet.cloud.hetzner import Cloud, Resource, converging

# In the order in which they can be deleted.
COLLECTIONS = ("servers", "images", "floating_ips", "networks")


def find_own(cloud: Cloud, collection: str, name: str, wanted: labels.Labels) -> Resource | None:
    """What an earlier try made under this name. Another's resource is never adopted."""
    found = next(cloud.each(collection, name=name), None)
    if found and any(found["labels"].get(key) != wanted[key] for key in labels.OWNERSHIP):
        raise CloudError(f"{name} exists in the Hetzner project, but is not this fleet's")
    return found


@converging
def labelled(cloud: Cloud, collection: str, wanted: labels.Labels) -> list[Resource]:
    return list(cloud.each(collection, label_selector=labels.selector(wanted)))


@converging
def look_up(cloud: Cloud, collection: str, resource_id: int) -> Resource | None:
    return cloud.get(collection, resource_id)


@converging
def delete(cloud: Cloud, collection: str, resource_id: int) -> None:
    if (resource := cloud.get(collection, resource_id)) is None:
        return
    with suppress(CloudNotFound):
        if collection == "floating_ips":
            if resource["protection"]["delete"]:
                cloud.act(collection, resource_id, "change_protection", {"delete": False})
            if resource["server"] is not None:
                cloud.act(collection, resource_id, "unassign")
        reply = cloud.request("DELETE", f"/{collection}/{resource_id}")
        if action := reply.get("action"):
            cloud.actions.wait([action])


def delete_labelled(cloud: Cloud, wanted: labels.Labels) -> None:
    for collection in COLLECTIONS:
        for resource in labelled(cloud, collection, wanted):
            delete(cloud, collection, resource["id"])
