"""The labels by which the fleet knows its own resources."""

from collections.abc import Mapping

FLEET = "fleet/fleet"
OPERATION = "fleet/operation"
CUSTOMER_ID = "fleet/customer-id"
MACHINE = "fleet/machine"
IMAGE = "fleet/image"
# For people who look at Hetzner's console.
CUSTOMER = "fleet/customer"
EMPLOYEE = "fleet/employee"
KIND = "fleet/kind"

OWNERSHIP = (FLEET, CUSTOMER_ID)
_SITE_LIST_SUFFIX = ".sites.fleet"

Labels = dict[str, str]


def selector(labels: Mapping[str, str]) -> str:
    return ",".join(f"{key}={value}" for key, value in labels.items())


def site_lists(image_labels: Mapping[str, str]) -> dict[str, list[str]]:
    """An image names the hosts of its package tools in labels `LIST.sites.fleet/HOST`."""
    lists: dict[str, list[str]] = {}
    for key in sorted(image_labels):
        prefix, _, host = key.partition("/")
        if prefix.endswith(_SITE_LIST_SUFFIX):
            lists.setdefault(prefix.removesuffix(_SITE_LIST_SUFFIX), []).append(host)
    return lists
