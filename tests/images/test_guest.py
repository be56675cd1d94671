from ipaddress import IPv4Network

import pytest

from core.link.bootstrap import Bootstrap, gateway_address, router_address
from images.guest import configuration

NETWORK = IPv4Network("10.7.3.0/24")
PRIVATE = "/run/systemd/network/20-private.network"
PUBLIC = "/run/systemd/network/10-public.network"
PRIVATE_MAC, PUBLIC_MAC = "86:00:00:00:00:01", "96:00:00:00:00:01"


def files_of(kind, macs=(PRIVATE_MAC,), **fields):
    bootstrap = Bootstrap(
        machine_id="m1",
        kind=kind,
        controller_url="https://controller.example.net",
        controller_ca="",
        enrolment_token="token",
        network=NETWORK,
        ssh_user_ca="ssh-ed25519 AAAA",
        **fields,
    )
    return configuration(bootstrap.model_dump(mode="json"), list(macs))


@pytest.mark.parametrize("kind", ["computer", "helper"])
def test_the_default_route_is_networkds_so_that_it_survives_dhcp_renewal(kind):
    files = files_of(kind)
    assert f"[Route]\nGateway={router_address(NETWORK)}\n" in files[PRIVATE]
    assert files["/etc/resolv.conf"] == f"nameserver {gateway_address(NETWORK)}\n"
    assert PUBLIC not in files


def test_a_gateway_holds_each_moving_address_on_its_own_side():
    files = files_of(
        "gateway",
        [PRIVATE_MAC, PUBLIC_MAC],
        public_address="203.0.113.104",
        resolvers=["203.0.113.2"],
    )
    assert f"MACAddress={PUBLIC_MAC}\n" in files[PUBLIC]
    assert "Address=203.0.113.104/32" in files[PUBLIC]
    assert f"Address={gateway_address(NETWORK)}/32" in files[PRIVATE]
    assert "[Route]" not in files[PRIVATE]
    assert files["/etc/resolv.conf"] == "nameserver 203.0.113.2\n"


@pytest.mark.parametrize(
    ("kind", "principals"),
    [("computer", ["employee@m1\n"]), ("gateway", ["jump@m1\n"]), ("helper", [])],
)
def test_only_the_kinds_own_user_can_log_in(kind, principals):
    files = files_of(kind)
    assert [text for path, text in files.items() if "/principals/" in path] == principals
