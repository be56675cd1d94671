"""Every operation of the Hetzner stand-in, against Hetzner's own description of its API."""

import json
import os
from ipaddress import IPv4Address
from pathlib import Path

import httpx
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from openapi_schema_validator import OAS30Validator, oas30_format_checker

from lab.cloud.api import OPERATIONS
from lab.simulated import simulated_cloud

# It carries no licence, so the repository holds no copy.
BESIDE_CHECKOUT = Path(__file__).parents[3] / "shared/data/hetzner-cloud-openapi.json"
DESCRIPTION = Path(os.environ.get("HETZNER_OPENAPI", BESIDE_CHECKOUT))
NEWER_THAN_DESCRIPTION = {"list_members", "list_datacenters"}


def bring_up_to_date(node):
    """Apply Hetzner's later changes, and forbid fields that it does not describe."""
    children = node.values() if isinstance(node, dict) else node if isinstance(node, list) else []
    for child in children:
        bring_up_to_date(child)
    if not isinstance(node, dict) or node.get("type") != "object" or "properties" not in node:
        return
    properties = node["properties"]
    if "deprecated" in properties:
        properties.setdefault("deprecation", {"type": "object", "nullable": True})
    for gone in ("datacenter", "deprecated"):
        properties.pop(gone, None)
    node["required"] = [name for name in node.get("required", []) if name in properties]
    node.setdefault("additionalProperties", False)


@pytest.mark.skipif(not DESCRIPTION.exists(), reason="set HETZNER_OPENAPI to cloud.spec.json")
def test_every_reply_fits_hetzners_description(tmp_path):
    paths = json.loads(DESCRIPTION.read_bytes())["paths"]
    with (
        simulated_cloud(tmp_path, action_s=0, public_pool=[IPv4Address("203.0.113.9")]) as lab,
        httpx.Client(
            base_url=lab.endpoint, headers={"Authorization": f"Bearer {lab.token}"}
        ) as http,
    ):

        def call(method, path, resource=None, body=None, params=None, status="2"):
            reply = http.request(method, path.format(id=resource), json=body, params=params)
            lab.settle()
            assert str(reply.status_code).startswith(status), reply.text
            responses = paths[path][method.lower()]["responses"]
            described = responses[str(reply.status_code) if reply.is_success else "4xx"]
            if reply.status_code == 204:
                return None
            schema = described["content"]["application/json"]["schema"]
            bring_up_to_date(schema)
            OAS30Validator(schema, format_checker=oas30_format_checker).validate(reply.json())
            return reply.json()

        tour(call)
    untried = {each.name for each in OPERATIONS} - {each.operation for each in lab.cloud.calls}
    assert untried == NEWER_THAN_DESCRIPTION


def tour(call):
    def create(kind, **body):
        return call("POST", f"/{kind}s", body=body)[kind]["id"]

    def act(kind, resource, action, **body):
        return call("POST", f"/{kind}s/{{id}}/actions/{action}", resource, body or None)

    public_key = Ed25519PrivateKey.generate().public_key()
    text = public_key.public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH).decode()
    key = create("ssh_key", name="key", public_key=text)
    network = create("network", name="net", ip_range="10.0.0.0/24")
    subnet = {"type": "cloud", "network_zone": "eu-central", "ip_range": "10.0.0.0/24"}
    act("network", network, "add_subnet", **subnet)
    route = {"destination": "0.0.0.0/0", "gateway": "10.0.0.254"}
    act("network", network, "add_route", **route)
    server = create("server", name="one", server_type="cx23", image="debian-12", networks=[network])
    floating = create("floating_ip", type="ipv4", server=server)
    act("server", server, "change_alias_ips", network=network, alias_ips=["10.0.0.254"])
    snapshot = act("server", server, "create_image", description="copy")
    image = snapshot["image"]["id"]
    made = {"floating_ip": floating, "server": server, "image": image, "network": network}
    for kind, resource in made.items():
        assert call("GET", f"/{kind}s")[f"{kind}s"]
        call("GET", f"/{kind}s/{{id}}", resource)
        call("GET", f"/{kind}s/{{id}}", 9, status="404")
        call("PUT", f"/{kind}s/{{id}}", resource, {"labels": {"a": "b"}})
        flags = {"delete": False, "rebuild": False} if kind == "server" else {"delete": False}
        act(kind, resource, "change_protection", **flags)
    call("GET", "/ssh_keys/{id}", key)
    for path in ("/locations", "/server_types", "/ssh_keys"):
        call("GET", path)
    call("GET", "/actions", params={"id": snapshot["action"]["id"]})
    call("GET", "/actions/{id}", snapshot["action"]["id"])
    call("GET", "/servers/{id}/actions", server)
    for action in ("shutdown", "poweron", "reset", "poweroff"):
        act("server", server, action)
    call("POST", "/servers/{id}/actions/enable_rescue", server, status="403")
    act("server", server, "detach_from_network", network=network)
    act("server", server, "attach_to_network", network=network)
    act("floating_ip", floating, "assign", server=server)
    act("floating_ip", floating, "unassign")
    act("network", network, "delete_route", **route)
    for kind, resource in (made | {"ssh_key": key}).items():
        call("DELETE", f"/{kind}s/{{id}}", resource)
