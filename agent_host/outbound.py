"""Connections from the daemon that notice when the gateway under them has been replaced."""

import socket

from aiohttp import AddrInfoType

PROBE_INTERVAL_S = 5
PROBES = 24


def probing_socket(address: AddrInfoType) -> socket.socket:
    """One that only waits for an answer sends nothing, so nothing would ever reset it."""
    made = socket.socket(*address[:3])
    made.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    made.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, PROBE_INTERVAL_S)
    made.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, PROBE_INTERVAL_S)
    made.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPCNT, PROBES)
    return made
