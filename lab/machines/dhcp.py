"""The cloud's DHCP: one fixed lease on each link (RFC 2131), with classless routes (RFC 3442)."""

import asyncio
import socket
import struct
from collections.abc import Iterator
from ipaddress import IPv4Address, IPv4Network

from lab.machines.routing import Link

_COOKIE = bytes([99, 130, 83, 99])
_OPTIONS_START = 240
_LEASE_S = 86400
_PAD, _NETMASK, _MTU, _LEASE, _TYPE, _SERVER, _ROUTES, _END = 0, 1, 26, 51, 53, 54, 121, 255
_REPLY_TYPES = {b"\x01": b"\x02", b"\x03": b"\x05"}  # Discover: offer. Request: acknowledge.
_NOBODY = bytes(4)


def answer(request: bytes, link: Link) -> bytes | None:
    if request[:1] != b"\x01" or request[236:_OPTIONS_START] != _COOKIE:
        return None
    reply_type = _REPLY_TYPES.get(dict(_options(request)).get(_TYPE, b""))
    if reply_type is None:
        return None
    options = {
        _TYPE: reply_type,
        _SERVER: link.router.packed,
        _LEASE: struct.pack("!I", _LEASE_S),
        _NETMASK: b"\xff" * 4,
        _MTU: struct.pack("!H", link.mtu),
        _ROUTES: _route(IPv4Network(link.router), _NOBODY)
        + _route(IPv4Network(link.reaches), link.router.packed),
    }
    header = b"\x02" + request[1:16] + link.address.packed + bytes(8) + request[28:44] + bytes(192)
    body = b"".join(bytes([code, len(value)]) + value for code, value in options.items())
    return (header + _COOKIE + body + bytes([_END])).ljust(300, b"\0")


def _options(packet: bytes) -> Iterator[tuple[int, bytes]]:
    at = _OPTIONS_START
    while at + 1 < len(packet) and (code := packet[at]) != _END:
        if code == _PAD:
            at += 1
            continue
        start, at = at + 2, at + 2 + packet[at + 1]
        yield code, packet[start:at]


def _route(destination: IPv4Network, router: bytes) -> bytes:
    significant = destination.network_address.packed[: (destination.prefixlen + 7) // 8]
    return bytes([destination.prefixlen]) + significant + router


def listen(link: Link) -> socket.socket:
    """Call this inside the router's network namespace."""
    listener = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, link.name.encode())
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
    listener.bind(("", 67))
    return listener


class Server(asyncio.DatagramProtocol):
    def __init__(self, link: Link) -> None:
        self._link = link

    def connection_made(self, transport: asyncio.DatagramTransport) -> None:  # type: ignore[override]
        self._transport = transport

    def datagram_received(self, data: bytes, addr: object) -> None:
        if reply := answer(data, self._link):
            renewing = data[12:16] != _NOBODY
            client = self._link.address if renewing else IPv4Address("255.255.255.255")
            self._transport.sendto(reply, (str(client), 68))
