"""One computer misbehaves as fast as it can; another must get through, in bounded memory."""

import resource
import socket
import threading
import time
from contextlib import suppress

import dns.message
import psutil
import pytest

from gateway_proxy.clients import UPSTREAM_LOOKUP_BURST, UPSTREAM_LOOKUPS_PER_S
from tests.gateway_proxy.hellos import hello, hello_for, server_name
from tests.gateway_proxy.namespaces import ALIAS, BOB, wait_for
from tests.gateway_proxy.outside import spawn
from tests.gateway_proxy.rig import read_all

MAX_RESIDENT_BYTES = 150_000_000


@pytest.fixture(autouse=True)
def _bob_is_served_in_bounded_memory(gateway, computers):
    _, descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (descriptors, descriptors))
    at_rest = psutil.Process(gateway.process.pid).num_fds()
    yield
    process = psutil.Process(gateway.process.pid)
    assert_bob_is_served(computers)
    assert process.memory_info().rss < MAX_RESIDENT_BYTES
    computers.hang_up()
    wait_for(lambda: process.num_fds() < at_rest + 20)
    assert computers.reaches("example.com")


def assert_bob_is_served(computers):
    assert computers.ask("bob.example.org", source=BOB).answer
    assert computers.reaches("bob.example.org", source=BOB)


def open_many(computers, count, port, data):
    for _ in range(count):
        with suppress(ConnectionError):
            computers.send(port, data)


def test_too_many_connections(gateway, computers, outside):
    outside.script = read_all
    gateway.stop()
    gateway.start(descriptors=3000)  # Room for 750 connections, of which one computer gets 500.
    try:
        open_many(computers, 800, 443, hello_for("example.com"))
        assert not computers.reaches("example.com")
        wait_for(lambda: len(outside.arrivals) == 500)
        outside.script = None
        assert_bob_is_served(computers)
        assert computers.reaches("controller.example.com", as_daemon=True)
    finally:
        gateway.stop()
        gateway.start()
    assert gateway.query("SELECT sum(count) FROM refused WHERE reason = 'too_many'")[0][0] >= 301


@pytest.mark.parametrize(
    ("port", "half"),
    [
        (443, hello(server_name(b"example.com"), (21, bytes(32_000)))[:-1]),
        (80, b"GET / HTTP/1.1\r\nCookie: " + b"a" * 60_000),
    ],
    ids=["hellos", "requests"],
)
def test_half_sent(computers, outside, port, half):
    open_many(computers, 4000, port, half)  # Far more than the memory allowed, if all were kept.
    assert outside.arrivals == []
    daemon = computers.send(443, b"\x16", as_daemon=True)
    assert_bob_is_served(computers)
    daemon.sendall(hello_for("controller.example.com")[1:])
    assert daemon.recv(1) == b"\x16"


def test_downloads_that_are_never_read(computers, outside):
    outside.script = lambda peer: peer.sendall(bytes(12_000_000))
    open_many(computers, 40, 443, hello_for("example.com"))
    wait_for(lambda: len(outside.arrivals) == 40)
    outside.script = None


def test_lookups(computers, outside):
    template = dns.message.make_query("00000000.silent.example.com", "A").to_wire()
    peer = computers.socket(kind=socket.SOCK_DGRAM)
    enough = threading.Event()

    def flood():
        for number in range(2_000_000):
            if enough.is_set():
                return
            peer.sendto(template.replace(b"00000000", b"%08d" % number), (ALIAS, 53))

    started = time.monotonic()
    flooding = spawn(flood)
    try:
        wait_for(lambda: len(outside.queries) >= UPSTREAM_LOOKUP_BURST / 5)
        for _ in range(10):
            assert_bob_is_served(computers)
    finally:
        enough.set()
        flooding.join()
    allowed = UPSTREAM_LOOKUP_BURST + UPSTREAM_LOOKUPS_PER_S * (time.monotonic() - started)
    assert len(set(outside.asked_names())) <= allowed + 1
