"""Resources as the API shows them."""

from datetime import datetime
from functools import cache
from typing import Any

from lab.cloud.catalogue import Location, ServerType
from lab.cloud.cloud import Cloud
from lab.cloud.resources import Action, FloatingIp, Image, Member, Network, Resource, Server, SshKey

Json = dict[str, Any]

INCLUDED_TRAFFIC_BYTES = 20 * 2**40
BILLED_HOURS_A_MONTH = 624
VAT_FACTOR = 1.19


def _time(moment: datetime) -> str:
    return moment.strftime("%Y-%m-%dT%H:%M:%SZ")


def _price(net_eur: float) -> Json:
    return {"net": f"{net_eur:.10f}", "gross": f"{net_eur * VAT_FACTOR:.16f}"}


def _common(resource: Resource) -> Json:
    return {
        "id": resource.id,
        "name": resource.name,
        "created": _time(resource.created),
        "labels": resource.labels,
        "protection": {"delete": resource.protected},
    }


def action(action: Action) -> Json:
    return {
        "id": action.id,
        "command": action.command,
        "status": action.status,
        "progress": 100 if action.finished else 0,
        "started": _time(action.started),
        "finished": action.finished and _time(action.finished),
        "resources": [{"id": resource.id, "type": resource.kind} for resource in action.resources],
        "error": action.error,
    }


def location(location: Location) -> Json:
    return vars(location) | {"description": f"{location.city} DC Park 1"}


@cache
def server_type(offer: ServerType) -> Json:
    prices = {
        "price_hourly": _price(offer.monthly_eur / BILLED_HOURS_A_MONTH),
        "price_monthly": _price(offer.monthly_eur),
        "included_traffic": INCLUDED_TRAFFIC_BYTES,
        "price_per_tb_traffic": _price(1),
    }
    stock = {"deprecation": None, "recommended": True, "available": True}
    return {
        "id": offer.id,
        "name": offer.name,
        "description": offer.name.upper(),
        "cores": offer.cores,
        "memory": offer.memory_gb,
        "disk": offer.disk_gb,
        "storage_type": "local",
        "cpu_type": "shared",
        "architecture": offer.architecture,
        "deprecation": None,
        "prices": [{"location": place.name, **prices} for place in offer.locations],
        "locations": [{"id": place.id, "name": place.name, **stock} for place in offer.locations],
    }


def image(image: Image) -> Json:
    return _common(image) | {
        "type": image.type,
        "status": image.status,
        "description": image.description,
        "image_size": 1.0 if image.status == "available" else None,
        "disk_size": image.disk_gb,
        "created_from": image.created_from,
        "bound_to": None,
        "os_flavor": "debian",
        "os_version": None,
        "rapid_deploy": False,
        "deprecation": None,
        "deleted": None,
        "architecture": image.architecture,
    }


def server(cloud: Cloud, server: Server) -> Json:
    ipv4 = {"id": server.id, "ip": str(server.primary_ip), "blocked": False, "dns_ptr": ""}
    ipv6 = ipv4 | {"ip": f"2001:db8:{server.id % 65536:x}::/64", "dns_ptr": []}
    return _common(server) | {
        "status": cloud.status_of(server),
        "locked": bool(server.running),
        "server_type": server_type(server.server_type),
        "location": location(server.location),
        "image": image(server.image) if server.image in cloud.all_images() else None,
        "public_net": {
            "ipv4": ipv4 if server.primary_ip else None,
            "ipv6": ipv6 if server.has_ipv6 else None,
            "floating_ips": [floating.id for floating in server.floating_ips],
            "firewalls": [],
        },
        "private_net": [
            {"network": place.network.id, "mac_address": place.mac, **_addresses(place)}
            for place in server.attached
        ],
        "protection": {"delete": server.protected, "rebuild": server.protected},
        "primary_disk_size": server.server_type.disk_gb,
        "rescue_enabled": server.rescue_keys is not None,
        "iso": None,
        "backup_window": None,
        "placement_group": None,
        "outgoing_traffic": None,
        "ingoing_traffic": None,
        "included_traffic": INCLUDED_TRAFFIC_BYTES,
        "volumes": [],
        "load_balancers": [],
    }


def network(network: Network) -> Json:
    subnet = {"type": "cloud", "network_zone": network.zone, "gateway": str(network.ip_range[1])}
    return _common(network) | {
        "ip_range": str(network.ip_range),
        "subnets": [subnet | {"ip_range": str(ip_range)} for ip_range in network.subnets],
        "routes": [
            {"destination": str(route.destination), "gateway": str(route.gateway)}
            for route in network.routes
        ],
        "servers": [place.server.id for place in network.members.values() if place.address],
        "load_balancers": [],
        "expose_routes_to_vswitch": False,
    }


def member(member: Member) -> Json:
    return _addresses(member) | {
        "id": member.server.id,
        "type": "server",
        "subnet": str(member.network.subnet_of(member.address)),
        "status": member.status,
    }


def _addresses(member: Member) -> Json:
    return {"ip": str(member.address), "alias_ips": [str(alias) for alias in member.aliases]}


def floating_ip(floating: FloatingIp) -> Json:
    return _common(floating) | {
        "description": floating.description,
        "ip": str(floating.address),
        "type": "ipv4",
        "server": floating.server and floating.server.id,
        "dns_ptr": [],
        "home_location": location(floating.home),
        "blocked": False,
    }


def ssh_key(key: SshKey) -> Json:
    shown = _common(key) | {"public_key": key.public_key, "fingerprint": key.fingerprint}
    del shown["protection"]
    return shown
