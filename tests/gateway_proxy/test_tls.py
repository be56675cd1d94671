import os
import socket
import ssl
import struct
import time

import pytest
import trustme

from tests.gateway_proxy.hellos import (
    ENCRYPTED_HELLO,
    hello,
    hello_for,
    openssl_hello,
    server_name,
)
from tests.gateway_proxy.namespaces import BOB, OTHER_SITE, PRIVATE_SITE, SITE, STRANGER, wait_for
from tests.gateway_proxy.outside import spawn
from tests.gateway_proxy.rig import ANYWHERE, is_cut, read_all, read_exactly

pytestmark = pytest.mark.usefixtures("gateway")
FATAL_ALERT = b"\x15\x03\x03\x00\x02\x02"


def test_a_client_verifies_the_sites_own_certificate(computers, outside):
    authority = trustme.CA()
    server, client = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.create_default_context()
    authority.issue_cert("example.com").configure_cert(server)
    authority.configure_trust(client)
    outside.script = lambda peer: server.wrap_socket(peer, server_side=True).sendall(b"welcome")
    with client.wrap_socket(computers.socket(), server_hostname="example.com") as peer:
        peer.connect((ANYWHERE, 443))
        assert peer.recv(100) == b"welcome"


@pytest.mark.parametrize("addressed", [OTHER_SITE, PRIVATE_SITE, ANYWHERE])
def test_the_name_is_dialled_whatever_was_addressed(computers, outside, addressed):
    computers.tunnel("Example.COM.", to=addressed)
    assert [arrival.address for arrival in outside.arrivals] == [SITE]


@pytest.mark.parametrize("record_bytes", [1, 700, 16384])
def test_a_late_name_in_a_hello_cut_into_records_and_segments(computers, record_bytes):
    sent = hello((51, bytes(1800)), server_name(b"example.com"), record_bytes=record_bytes)
    peer = computers.send(443, b"")
    for start, end in [(0, 1), (1, 4), (4, 1000), (1000, -3), (-3, None)]:
        peer.sendall(sent[start:end])
        time.sleep(0.01)
    assert read_exactly(peer, len(sent)) == sent


REFUSED = {
    "unlisted": openssl_hello("example.org"),
    "another's": openssl_hello("bob.example.org"),
    "same ending": hello_for("notexample.com"),
    "daemon's under a wildcard": hello_for("controller.example.com"),
    "no name": openssl_hello(None),
    "address": hello_for(SITE),
    "NUL": hello_for("example.org\0.example.com"),
    "two names": hello(server_name(b"a.example.com", b"example.org")),
    "two extensions": hello(server_name(b"a.example.com"), server_name(b"example.org")),
    "encrypted": hello(server_name(b"b.example.com"), ENCRYPTED_HELLO),
    "oversized": hello(server_name(b"c.example.com"), (21, bytes(40_000))),
    "not TLS": b"SSH-2.0-OpenSSH_9.2\r\n",
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_refused_hello_gets_an_alert_and_nothing_leaves(computers, outside, case):
    assert read_all(computers.send(443, REFUSED[case], to=SITE))[:-1] == FATAL_ALERT
    assert (outside.arrivals, outside.queries) == ([], [])


def test_an_unknown_address_reaches_nothing(computers, outside):
    assert not computers.reaches("example.com", source=STRANGER)
    assert not computers.reaches("controller.example.com", source=STRANGER, as_daemon=True)
    assert (outside.arrivals, outside.queries) == ([], [])


def test_the_daemons_ports_reach_the_daemons_sites(computers):
    assert computers.reaches("controller.example.com", source=BOB, as_daemon=True)
    assert not computers.reaches("example.com", source=BOB, as_daemon=True)


@pytest.mark.parametrize("name", ["private", "missing", "closed"])
def test_a_listed_name_without_a_usable_address(computers, outside, name):
    assert read_all(computers.send(443, hello_for(f"{name}.example.com")))[:-1] == FATAL_ALERT
    assert outside.arrivals == []


def test_the_next_address_is_tried(computers):
    assert computers.reaches("flaky.example.com")


def test_bulk_arrives_intact_both_ways_through_a_slow_reader_and_a_half_close(computers):
    payload = os.urandom(30_000_000)
    peer = computers.tunnel("example.com")
    spawn(lambda: (peer.sendall(payload), peer.shutdown(socket.SHUT_WR)))
    time.sleep(0.3)
    assert read_all(peer) == payload


def test_a_site_that_has_finished_sending_still_hears(computers, outside):
    heard = []
    outside.script = lambda peer: (peer.shutdown(socket.SHUT_WR), heard.append(read_all(peer)))
    peer = computers.send(443, hello_for("example.com"))
    assert read_all(peer) == b""
    peer.sendall(b"last words")
    peer.close()
    assert wait_for(lambda: heard) == [hello_for("example.com") + b"last words"]


def test_resets_are_passed_on_in_both_directions(computers, outside):
    def reset(peer):
        peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        peer.close()

    reset(computers.tunnel("example.com"))
    assert wait_for(lambda: outside.arrivals[0].ended) == "reset"
    outside.script = lambda peer: (peer.recv(9999), peer.sendall(b"x"), peer.recv(1), reset(peer))
    peer = computers.send(443, hello_for("example.com"))
    peer.sendall(peer.recv(1))
    assert is_cut(peer)
