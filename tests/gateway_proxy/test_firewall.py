import socket

import pytest

from tests.gateway_proxy.namespaces import ADA, ALIAS, GATEWAY, PRIMARY, SITE
from tests.gateway_proxy.rig import ANYWHERE


@pytest.fixture(autouse=True)
def _forwarding_switched_on(network, gateway):
    network.gateway.run("sh", "-c", "echo 1 > /proc/sys/net/ipv4/ip_forward", check=True)


@pytest.mark.parametrize("target", [(SITE, 22), (SITE, 8080), (ALIAS, 8080), (PRIMARY, 8080)])
def test_other_tcp_is_refused_not_left_to_time_out(network, computers, outside, target):
    with network.gateway.entered(), socket.create_server(("0.0.0.0", 8080)):
        for source_port in (0, 22):
            with (
                pytest.raises(ConnectionRefusedError),
                computers.socket(source_port=source_port) as peer,
            ):
                peer.connect(target)
    assert outside.arrivals == []


def test_quic_is_refused_every_time(network, computers):
    with network.outside.entered(), socket.socket(type=socket.SOCK_DGRAM) as site:
        site.bind((SITE, 443))
        for _ in range(100):
            peer = computers.socket(kind=socket.SOCK_DGRAM)
            peer.connect((SITE, 443))
            peer.send(b"initial")
            with pytest.raises(ConnectionRefusedError):
                peer.recv(1)
        with pytest.raises(BlockingIOError):
            site.recv(99, socket.MSG_DONTWAIT)


@pytest.mark.parametrize("server", [ANYWHERE, ALIAS, GATEWAY])
def test_any_time_server_is_the_gateway(network, computers, server):
    with network.gateway.entered(), socket.socket(type=socket.SOCK_DGRAM) as clock:
        clock.settimeout(20)
        clock.bind(("0.0.0.0", 123))
        peer = computers.socket(kind=socket.SOCK_DGRAM)
        peer.connect((server, 123))
        peer.send(b"what time?")
        clock.sendto(b"noon", clock.recvfrom(99)[1])
        assert peer.recv(99) == b"noon"


def test_the_outside_reaches_neither_the_relay_nor_a_computer(network):
    with network.computers.entered(), socket.create_server((ADA, 8080)), network.outside.entered():
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection((PRIMARY, 443), 20)
        with pytest.raises(TimeoutError):
            socket.create_connection((ADA, 8080), 0.3)


def test_nothing_passes_once_the_gateway_has_stopped(gateway, computers, outside):
    gateway.stop()
    try:
        with pytest.raises(ConnectionRefusedError):
            computers.send(443, b"", to=SITE)
    finally:
        gateway.start()
    assert outside.arrivals == []
