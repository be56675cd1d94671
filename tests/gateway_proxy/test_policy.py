import json
import logging
import time

import dns.rcode
import pytest

from gateway_proxy.policy_file import parse_written, read_policy
from tests.gateway_proxy.hellos import ENCRYPTED_HELLO, hello, hello_for, server_name
from tests.gateway_proxy.namespaces import ADA, BOB, wait_for
from tests.gateway_proxy.rig import POLICY, is_cut, read_all, read_exactly

REQUEST = b"GET / HTTP/1.1\r\nHost: example.com\r\n\r\n"


def test_removing_a_site_cuts_its_connections_and_no_others(gateway, computers, outside):
    def endless(peer):
        peer.sendall(b"HTTP/1.1 200 OK\r\n\r\n" if peer.recv(999) else b"")
        while True:
            peer.sendall(bytes(65536))
            time.sleep(0.01)

    kept = [computers.tunnel("a.example.com"), computers.tunnel("bob.example.org", source=BOB)]
    cut = [computers.tunnel("example.com")]
    outside.script = endless
    cut += [computers.send(80, REQUEST), computers.send(443, hello_for("example.com"))]
    assert all(read_exactly(peer, 100_000) for peer in cut[1:])
    for _ in range(3):
        assert computers.ask("example.com").answer

    gateway.load(POLICY | {"clients": POLICY["clients"] | {ADA: ["*.example.com"]}})

    assert computers.ask("example.com").rcode() == dns.rcode.NXDOMAIN
    assert all(is_cut(peer) for peer in cut)
    wait_for(lambda: [each.ended for each in outside.arrivals] == [None] * 2 + ["reset"] * 3)
    for peer in kept:
        peer.sendall(b"still here")
        assert peer.recv(99) == b"still here"


def test_a_range_that_stops_being_public_is_cut_and_forgotten(gateway, computers):
    peer = computers.tunnel("example.com")
    gateway.load(POLICY | {"public_ranges": []})
    assert is_cut(peer)
    assert not computers.reaches("example.com")


@pytest.mark.parametrize("policy", [None, "", "{", {}, POLICY | {"clients": {ADA: []}}])
def test_an_empty_missing_or_unreadable_policy_admits_nothing(gateway, computers, outside, policy):
    peer = computers.tunnel("example.com")
    gateway.load(policy)
    outside.forget()
    assert is_cut(peer)
    assert not computers.reaches("example.com")
    assert computers.ask("example.com").rcode() == dns.rcode.NXDOMAIN
    assert (outside.arrivals, outside.queries) == ([], [])


def test_records_match_what_was_moved_and_refused_and_hold_no_content(gateway, computers):
    gateway.load(POLICY | {"clients": {BOB: ["*.counted.example.com"]}})
    tls, web = "tls.counted.example.com", "web.counted.example.com"
    for _ in range(2):
        peer = computers.tunnel(tls, source=BOB)  # Still open when the records are written.
        for _ in range(20):
            peer.sendall(b"confidential" * 5000)
            assert len(read_exactly(peer, 60_000)) == 60_000
    request = f"GET /confidential HTTP/1.1\r\nHost: {web}\r\nConnection: close\r\n\r\n".encode()
    response = read_all(computers.send(80, request, BOB))
    for _ in range(3):
        computers.ask("counted.example.org", source=BOB)
    for refused in (
        hello_for("counted.example.org"),
        hello(server_name(tls.encode()), ENCRYPTED_HELLO),
        hello_for("confidential\0counted"),
    ):
        read_all(computers.send(443, refused, BOB))

    gateway.stop()
    gateway.start()

    each_way = 2 * (len(hello_for(tls)) + 20 * 60_000)
    assert gateway.query(
        "SELECT site, sum(connections), sum(bytes_sent), sum(bytes_received) FROM used"
        " WHERE site LIKE '%counted%' GROUP BY site"
    ) == [(tls, 2, each_way, each_way), (web, 1, len(request), len(response))]
    assert gateway.query(
        "SELECT name, attempt, reason, sum(count) FROM refused"
        " WHERE name LIKE '%counted%' GROUP BY name, attempt, reason"
    ) == [
        ("counted.example.org", "dialled", "unlisted", 1),
        ("counted.example.org", "looked_up", "unlisted", 3),
        (tls, "dialled", "encrypted_hello", 1),
    ]
    assert not any(b"confidential" in file.read_bytes() for file in gateway.folder.iterdir())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_policy_file_as_people_save_it(encoding):
    text = json.dumps({"clients": {ADA: ["https://Bücher.Example.com./shop"]}}, indent=1)
    [client] = parse_written(text.replace("\n", "\r\n").encode(encoding)).clients.values()
    assert client.sites == ["xn--bcher-kva.example.com"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"clients": {"10.0.0.1": ["a.com", "10.0.0.9"]}}', "IP addresses"),
        ('{"clients": {"10.0.0.1": ["a.com"], "10.0.0.1": []}}', "given twice"),
        ('{"clients": {"10.0.0.1": "a.com"}}', "clients 10.0.0.1: Input should be a valid list"),
        ('{"client": {}}', "client: Extra inputs"),
        ("[" * 100_000, "recursion"),
    ],
    ids=lambda value: value[:20],
)
def test_a_fault_in_a_policy_file_is_named(tmp_path, caplog, text, cause):
    (tmp_path / "policy").write_text(text)
    with caplog.at_level(logging.ERROR):
        assert not read_policy(tmp_path / "policy", parse_written).clients
    assert cause in caplog.text
