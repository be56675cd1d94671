import http.client
import os
import socket

import pytest

from tests.gateway_proxy.namespaces import OTHER_SITE, SITE, wait_for
from tests.gateway_proxy.rig import is_cut, read_all, read_exactly

pytestmark = pytest.mark.usefixtures("gateway")


def request(*fields, host="example.com", line="GET / HTTP/1.1", body=""):
    return "\r\n".join([line, f"Host: {host}", *fields, "", body]).encode()


def client(computers):
    connection = http.client.HTTPConnection("example.com")
    connection.sock, connection.auto_open = computers.send(80, b""), False
    return connection


def fetch(connection, *arguments, **options):
    connection.request(*arguments, **options)
    response = connection.getresponse()
    return response.status, response.read()


def test_every_kind_of_body_on_one_connection(computers, outside):
    connection, site, big = client(computers), SITE.encode(), os.urandom(5_000_000)
    assert fetch(connection, "GET", "/") == (200, site)
    assert fetch(connection, "HEAD", "/") == (200, b"")
    assert fetch(connection, "POST", "/", big) == (200, site + big)
    assert fetch(connection, "PUT", "/chunked", iter([b"a", big, b"z"]))[1] == site + b"a%bz" % big
    assert fetch(connection, "GET", "http://EXAMPLE.com:80/") == (200, site)
    assert len(outside.arrivals) == 1


def test_each_request_goes_to_the_site_that_it_names(computers):
    connection = client(computers)
    for host, address in [("example.com", SITE), ("other.example.com", OTHER_SITE)] * 2:
        assert fetch(connection, "GET", "/", headers={"Host": host}) == (200, address.encode())


def test_a_later_request_is_judged_too_and_told_how_to_ask(computers, outside):
    connection = client(computers)
    assert fetch(connection, "GET", "/")[0] == 200
    status, text = fetch(connection, "POST", "/", bytes(3_000_000), {"Host": "example.org"})
    assert status == 403
    assert b"employee request site example.org" in text
    assert [b"POST" in arrival.received for arrival in outside.arrivals] == [False]
    assert "example.org" not in outside.asked_names()


def test_pipelined_requests_are_answered_in_order_up_to_a_refusal(computers, outside):
    peer = computers.send(80, request() + b"\r\n" + request() + request(host="example.org"))
    peer.shutdown(socket.SHUT_WR)
    assert [part[:3] for part in read_all(peer).split(b"HTTP/1.1 ")[1:]] == [b"200", b"200", b"403"]
    assert [arrival.received for arrival in outside.arrivals] == [request() * 2]


REFUSED = {
    "unlisted": request(host="example.org"),
    "daemon's": request(host="controller.example.com"),
    "address": request(host=SITE),
    "no host": b"GET / HTTP/1.0\r\n\r\n",
    "two hosts": request("Host: example.org"),
    "target elsewhere": request(line="GET http://example.org/ HTTP/1.1"),
    "target with a user": request(line="GET http://example.com:80@example.org/ HTTP/1.1"),
    "tunnel": request(line="CONNECT example.com:22 HTTP/1.1"),
    "HTTP/2": b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n",
    "length and chunks": request("Content-Length: 5", "Transfer-Encoding: chunked"),
    "two lengths": request("Content-Length: 0", "Content-Length: 5"),
    "signed length": request("Content-Length: +5"),
    "odd coding": request("Transfer-Encoding: chunked, identity"),
    "chunks in 1.0": request("Transfer-Encoding: chunked", line="POST / HTTP/1.0"),
    "bad chunk": request("Transfer-Encoding: chunked", body="0x5\r\nhello\r\n0\r\n\r\n"),
    "space before colon": request("Transfer-Encoding : chunked"),
    "folded": request("Accept: a", " Content-Length: 5"),
    "bare LF": request("Accept: a\nAccept: b"),
    "bare CR": request("Accept: a\rContent-Length: 5"),
    "oversized": request("Cookie: " + "a" * 200_000),
    "not HTTP": b"\x16\x03\x01\x02\x00",
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_refused_request_gets_403_and_nothing_leaves(computers, outside, case):
    assert read_all(computers.send(80, REFUSED[case], to=SITE)).startswith(b"HTTP/1.1 403 ")
    assert (outside.arrivals, outside.queries) == ([], [])


@pytest.mark.parametrize(("name", "status"), [("private", 403), ("missing", 502), ("closed", 502)])
def test_a_listed_name_without_a_usable_address(computers, outside, name, status):
    answer = read_all(computers.send(80, request(host=f"{name}.example.com")))
    assert answer.startswith(b"HTTP/1.1 %d " % status)
    assert outside.arrivals == []


def test_a_client_that_expects_100_gets_it(computers):
    peer = computers.send(80, request("Expect: 100-continue", "Content-Length: 2"))
    assert peer.recv(999).startswith(b"HTTP/1.1 100 ")
    peer.sendall(b"hi" + request("Connection: close"))
    assert read_all(peer).count(b"HTTP/1.1 200 ") == 2


def test_a_response_that_ends_with_the_connection(computers, outside):
    response = b"HTTP/1.0 200 OK\nServer: old\n\n" + os.urandom(1_000_000)
    outside.script = lambda peer: (peer.recv(999), peer.sendall(response))
    assert read_all(computers.send(80, request())) == response


def test_a_site_that_closes_an_idle_connection_closes_the_clients(computers, outside):
    response = b"HTTP/1.1 304 Not Modified\r\nContent-Length: 99\r\n\r\n"
    outside.script = lambda peer: (peer.recv(999), peer.sendall(response))
    assert read_all(computers.send(80, request())) == response


SWITCH = b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\n\r\n"
UPGRADE = request("Connection: Upgrade", "Upgrade: websocket")


def test_a_granted_upgrade_relays_frames_sent_early_on_either_side(computers, outside):
    def script(peer):
        read_exactly(peer, len(UPGRADE))
        peer.sendall(SWITCH + b"\x81first")
        peer.sendall(read_all(peer))

    outside.script = script
    peer = computers.send(80, UPGRADE + b"\x82early")
    assert read_exactly(peer, len(SWITCH) + 6) == SWITCH + b"\x81first"
    peer.sendall(b"\x82late")
    peer.shutdown(socket.SHUT_WR)
    assert read_all(peer) == b"\x82early\x82late"


def test_a_declined_upgrade_opens_nothing(computers, outside):
    assert b" 403 " in read_all(computers.send(80, UPGRADE + request(host="example.org")))
    assert [arrival.received for arrival in outside.arrivals] == [UPGRADE]


@pytest.mark.parametrize("asked", [request(), request("Upgrade: h2c")])
def test_no_switch_unasked_or_to_http2(computers, outside, asked):
    heard = []
    outside.script = lambda peer: (heard.append(peer.recv(999)), peer.sendall(SWITCH), peer.recv(9))
    assert is_cut(computers.send(80, asked + b"unjudged"))
    assert wait_for(lambda: outside.arrivals[0].ended) == "reset"
    assert heard == [request()]
