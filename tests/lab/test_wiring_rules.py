"""The lab's pure parts. These tests start no lab."""

from ipaddress import IPv4Address, IPv4Network

import dns.message
import dns.rcode
import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.errors import Refusal
from lab.cloud.backend import Attachment, NetworkWiring, Route, ServerWiring
from lab.internet.log import OutsideLog
from lab.internet.resolver import Resolver
from lab.layout import SITE_ADDRESSES
from lab.machines import dhcp, routing
from lab.servers import Target, find_server

ALIAS = IPv4Address("10.0.0.254")
NETWORK = NetworkWiring(IPv4Network("10.0.0.0/24"), (Route(IPv4Network("0.0.0.0/0"), ALIAS),))
DHCP_HEADER = b"\x01\x01\x06\x00abcd" + bytes(228) + bytes([99, 130, 83, 99])


def attached(host, *aliases, network_id=1):
    address = IPv4Address(f"10.0.0.{host}")
    return ServerWiring(attachments=(Attachment(network_id, address, "86:0:0:0:0:1", aliases),))


(LINK,) = routing.links(7, attached(3), {1: NETWORK})


def test_the_default_route_follows_the_alias():
    for holder, other in ((5, 6), (6, 5)):
        running = {holder: attached(holder, ALIAS), other: attached(other)}
        hop = routing.private_routes(1, NETWORK, running)["0.0.0.0/0"]
        assert hop == f"via 10.0.0.{holder} dev s{holder} onlink"


def test_an_alias_held_in_another_network_of_the_same_range_routes_nothing():
    running = {5: attached(5), 6: attached(6, ALIAS, network_id=2)}
    assert list(routing.private_routes(1, NETWORK, running)) == ["10.0.0.5"]


def test_a_private_lease_has_the_mtu_and_the_networks_route_but_no_default_route():
    reply = dhcp.answer(DHCP_HEADER + bytes([0, 53, 1, 1, 255]), LINK)
    options = dict(dhcp._options(reply))
    assert (reply[4:8], IPv4Address(reply[16:20])) == (b"abcd", IPv4Address("10.0.0.3"))
    assert int.from_bytes(options[26]) == 1450
    assert options[121] == bytes([32, 10, 0, 0, 1, 0, 0, 0, 0, 24, 10, 0, 0, 10, 0, 0, 1])
    assert 3 not in options


@given(st.binary(max_size=300) | st.binary(max_size=60).map(DHCP_HEADER.__add__))
def test_dhcp_answers_any_packet_with_the_links_own_address_or_not_at_all(packet):
    reply = dhcp.answer(packet, LINK)
    assert reply is None or reply[16:20] == LINK.address.packed


@pytest.fixture(scope="module")
def resolver(tmp_path_factory):
    resolver = Resolver(SITE_ADDRESSES, OutsideLog(tmp_path_factory.mktemp("dns") / "log"))
    resolver.register("example.com")
    resolver.register("*.example.org")
    return resolver


@pytest.mark.parametrize(
    ("name", "kind", "code", "addresses"),
    [
        ("Example.COM", "A", dns.rcode.NOERROR, ["203.0.113.4"]),
        ("example.com", "AAAA", dns.rcode.NOERROR, []),
        ("a.example.org", "A", dns.rcode.NOERROR, ["203.0.113.5"]),
        ("example.org", "A", dns.rcode.NXDOMAIN, []),
    ],
)
def test_the_resolver_answers_from_its_records(resolver, name, kind, code, addresses):
    reply = dns.message.from_wire(resolver.answer(dns.message.make_query(name, kind).to_wire(), ""))
    assert reply.rcode() == code
    assert [record.address for records in reply.answer for record in records] == addresses


@given(st.binary(max_size=80))
def test_the_resolver_survives_any_packet(resolver, packet):
    reply = resolver.answer(packet, "client")
    assert reply is None or reply[:2] == packet[:2]


def server(number, kind, customer, employee="", floating_ips=()):
    labels = {"fleet/kind": kind, "fleet/customer": customer, "fleet/employee": employee}
    fields = {"labels": labels, "floating_ips": floating_ips, "status": "running"}
    return {"id": number, "name": f"server-{number}", **fields}


def test_a_customers_gateway_is_the_one_with_the_public_address():
    servers = [server(1, "gateway", "acme"), server(2, "gateway", "acme", floating_ips=["x"])]
    assert find_server(servers, Target.GATEWAY, "Acme")["id"] == 2


def test_an_ambiguous_or_unknown_name_is_refused():
    servers = [server(1, "computer", "acme", "ada"), server(2, "computer", "globex", "ada")]
    assert find_server(servers, Target.COMPUTER, "globex/ada")["id"] == 2
    with pytest.raises(Refusal, match="write CUSTOMER/ada"):
        find_server(servers, Target.COMPUTER, "ada")
    with pytest.raises(Refusal, match="no gateway for 'acme'"):
        find_server(servers, Target.GATEWAY, "acme")
