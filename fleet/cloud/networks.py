"""A customer's private network, and the two addresses that follow its active gateway."""

from ipaddress import IPv4Network

from core.link.bootstrap import gateway_address
from fleet.cloud import labels
from fleet.cloud.errors import CloudError
from fleet.cloud.hetzner import Cloud, Resource, converging
from fleet.cloud.resources import find_own

ZONE = "eu-central"
PLACES = 100


@converging
def ensure_network(cloud: Cloud, name: str, network: IPv4Network, own: labels.Labels) -> int:
    wanted = {
        "name": name,
        "ip_range": str(network),
        "subnets": [{"type": "cloud", "ip_range": str(network), "network_zone": ZONE}],
        "routes": [{"destination": "0.0.0.0/0", "gateway": str(gateway_address(network))}],
        "labels": own,
    }
    found = find_own(cloud, "networks", name, own)
    return int((found or cloud.request("POST", "/networks", wanted)["network"])["id"])


@converging
def ensure_floating_ip(cloud: Cloud, name: str, own: labels.Labels) -> Resource:
    home = cloud.settings.locations[0]
    wanted = {"name": name, "type": "ipv4", "home_location": home, "labels": own}
    address: Resource = (
        find_own(cloud, "floating_ips", name, own)
        or cloud.request("POST", "/floating_ips", wanted)["floating_ip"]
    )
    if not address["protection"]["delete"]:
        cloud.act("floating_ips", address["id"], "change_protection", {"delete": True})
    return address


def holds_addresses(server: Resource, floating_ip_id: int | None) -> bool:
    return floating_ip_id in server["public_net"]["floating_ips"] and _holds_alias(server)


def _holds_alias(server: Resource) -> bool:
    return any(attachment["alias_ips"] for attachment in server["private_net"])


@converging
def move_addresses(
    cloud: Cloud,
    gateways: labels.Labels,
    server_id: int,
    network_id: int,
    network: IPv4Network,
    floating_ip_id: int,
) -> None:
    """Bring the alias and the Floating IP to one server, from wherever a last try left them."""
    servers = {
        server["id"]: server
        for server in cloud.each("servers", label_selector=labels.selector(gateways))
    }
    if (target := servers.pop(server_id, None)) is None:
        raise CloudError("the gateway's server no longer exists")
    for other in servers.values():
        if _holds_alias(other):
            release = {"network": network_id, "alias_ips": []}
            cloud.act("servers", other["id"], "change_alias_ips", release)
    if not _holds_alias(target):
        claim = {"network": network_id, "alias_ips": [str(gateway_address(network))]}
        cloud.act("servers", server_id, "change_alias_ips", claim)
    if floating_ip_id not in target["public_net"]["floating_ips"]:
        # The API describes direct reassignment, yet has an error for it; this order always works.
        if any(floating_ip_id in each["public_net"]["floating_ips"] for each in servers.values()):
            cloud.act("floating_ips", floating_ip_id, "unassign")
        cloud.act("floating_ips", floating_ip_id, "assign", {"server": server_id})
