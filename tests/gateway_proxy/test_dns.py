import socket

import dns.edns
import dns.flags
import dns.message
import dns.name
import dns.query
import dns.rcode
import dns.rrset
import pytest

from tests.gateway_proxy.namespaces import ALIAS, OTHER_SITE, SITE, STRANGER
from tests.gateway_proxy.rig import read_exactly

pytestmark = pytest.mark.usefixtures("gateway")
either_transport = pytest.mark.parametrize("tcp", [False, True])


def addresses(response):
    assert response.rcode() == dns.rcode.NOERROR
    return [record.address for rrset in response.answer for record in rrset]


@either_transport
def test_listed_names_get_their_own_real_addresses(computers, tcp):
    assert addresses(computers.ask("ExAmPlE.com", tcp=tcp)) == [SITE]
    assert addresses(computers.ask("other.example.com", tcp=tcp)) == [OTHER_SITE]
    assert addresses(computers.ask("controller.example.com", tcp=tcp)) == [SITE]


@either_transport
@pytest.mark.parametrize("kind", ["A", "AAAA", "TXT", "HTTPS", "ANY"])
def test_other_names_do_not_exist_and_are_not_asked_about(computers, outside, tcp, kind):
    for name in (
        "example.org",
        "example.com.lan",
        r"x\.example.com",
        r"a.org\000.example.com",
        ".",
    ):
        assert computers.ask(name, kind, tcp=tcp).rcode() == dns.rcode.NXDOMAIN
    assert computers.ask("example.com", kind, STRANGER, tcp).rcode() == dns.rcode.NXDOMAIN
    assert outside.queries == []


@pytest.mark.parametrize("kind", ["AAAA", "HTTPS", "SVCB", "TXT"])
def test_other_types_get_empty_answers_without_asking(computers, outside, kind):
    assert addresses(computers.ask("types.example.com", kind)) == []
    assert outside.queries == []


def test_the_upstream_query_is_built_afresh_and_its_answer_kept(computers, outside):
    option = dns.edns.GenericOption(65001, b"secret")
    query = dns.message.make_query("FrEsH.example.com", "A", use_edns=0, options=[option])
    query.flags |= dns.flags.CD
    query.additional.append(dns.rrset.from_text("secret.", 1, "IN", "TXT", "secret"))
    for _ in range(3):
        assert addresses(computers.ask(query)) == [SITE]
    [(upstream, _)] = outside.queries
    fresh = dns.message.make_query("fresh.example.com", "A", payload=1232, id=upstream.id)
    assert upstream.to_wire() == fresh.to_wire()


def test_an_answer_too_big_for_a_datagram_is_fetched_by_tcp_and_kept_small(computers, outside):
    response = computers.ask("big.example.com")
    assert outside.asked_names() == ["big.example.com"] * 2
    assert addresses(response)
    assert len(response.to_wire()) <= 512
    assert not response.flags & dns.flags.TC


def test_an_alias_is_followed_and_grants_its_target_nothing(computers):
    assert addresses(computers.ask("alias.example.com")) == [SITE]
    assert computers.reaches("alias.example.com")
    assert computers.ask("edge.cdn.example.net").rcode() == dns.rcode.NXDOMAIN
    assert not computers.reaches("edge.cdn.example.net")


def test_missing_names_and_private_addresses(computers):
    assert computers.ask("missing.example.com").rcode() == dns.rcode.NXDOMAIN
    assert addresses(computers.ask("private.example.com")) == []


def test_queries_sent_together_on_one_stream_are_all_answered(computers):
    queries = [dns.message.make_query(f"{name}.example.com", "A") for name in "xyx"]
    peer = computers.send(53, b"".join(query.to_wire(prepend_length=True) for query in queries))
    peer.shutdown(socket.SHUT_WR)
    for query in queries:
        size = int.from_bytes(read_exactly(peer, 2))
        assert query.is_response(dns.message.from_wire(read_exactly(peer, size)))
    assert peer.recv(1) == b""


def test_two_questions_in_one_query_are_a_format_error(computers, outside):
    query = dns.message.make_query("two.example.com", "A")
    query.question += dns.message.make_query("example.org", "A").question
    peer = computers.socket(kind=socket.SOCK_DGRAM)
    peer.sendto(query.to_wire(), (ALIAS, 53))
    assert dns.message.from_wire(peer.recv(999)).rcode() == dns.rcode.FORMERR
    assert outside.queries == []
