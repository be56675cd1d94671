"""Each computer's sockets live in a lane, and busy lanes take equal turns.

The kernel sorts arrivals by source address into one listener for each lane, so a computer that
floods fills only its own queues, and its thousands of sockets get no more time than another's one.
"""

import asyncio
import ctypes
import logging
import select
import socket
import struct
import time
from collections import deque
from typing import Protocol

LANES = 128  # More than the servers that a network can hold.
TURN_S = 0.002
EVENTS_AT_ONCE = 64
BACKLOG = 4096
KEEPALIVE_IDLE_S, KEEPALIVE_INTERVAL_S, KEEPALIVE_PROBES = 60, 20, 6

_SO_ATTACH_REUSEPORT_CBPF = 51
_IP_PKTINFO = 8
_SOURCE_ADDRESS = -0x100000 + 12  # SKF_NET_OFF, then into the IP header.
_LOAD_WORD, _MODULO, _RETURN = 0x20, 0x94, 0x16

log = logging.getLogger(__name__)


class Watcher(Protocol):
    def on_event(self, events: int) -> None: ...


class Lane:
    def __init__(self) -> None:
        self.epoll = select.epoll()
        self.watchers: dict[int, Watcher] = {}
        self.turn_ends = 0.0
        self._ready: deque[tuple[Watcher, int]] = deque()
        asyncio.get_running_loop().add_reader(self.epoll.fileno(), self._on_readable)

    def watch(self, descriptor: int, watcher: Watcher, events: int) -> None:
        self.epoll.register(descriptor, events)
        self.watchers[descriptor] = watcher

    def forget(self, descriptor: int) -> None:
        self.epoll.unregister(descriptor)
        del self.watchers[descriptor]

    def _on_readable(self) -> None:
        if not self._ready:  # Otherwise its next turn is already queued.
            self._take_turn()

    def _take_turn(self) -> None:
        ready, watchers = self._ready, self.watchers
        self.turn_ends = time.monotonic() + TURN_S
        while time.monotonic() < self.turn_ends:
            if not ready:
                # Looked up now: a descriptor may be closed and reused before its event is handled.
                for descriptor, events in self.epoll.poll(0, EVENTS_AT_ONCE):
                    ready.append((watchers[descriptor], events))
                if not ready:
                    return
            watcher, events = ready.popleft()
            try:
                watcher.on_event(events)
            except Exception:
                log.exception("BUG: an event could not be handled")
        if ready:
            asyncio.get_running_loop().call_soon(self._take_turn)


def open_listener(interface: str, kind: socket.SocketKind, port: int) -> socket.socket:
    """The next lane's socket for a port. It takes what is addressed to anyone on the interface."""
    listener = socket.socket(socket.AF_INET, kind | socket.SOCK_NONBLOCK)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, interface.encode())
    listener.setsockopt(socket.IPPROTO_IP, socket.IP_TRANSPARENT, 1)
    listener.bind(("0.0.0.0", port))
    if kind == socket.SOCK_DGRAM:
        listener.setsockopt(socket.IPPROTO_IP, _IP_PKTINFO, 1)
    else:
        # Accepted sockets inherit these. Probes, not silence, show that a computer is gone.
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, KEEPALIVE_IDLE_S)
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, KEEPALIVE_INTERVAL_S)
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPCNT, KEEPALIVE_PROBES)
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_DEFER_ACCEPT, 1)
        listener.listen(BACKLOG)
        # The reply acknowledges the opening bytes, which saves a packet. See `End.acknowledge`.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 0)
    _sort_by_source(listener)
    return listener


def _sort_by_source(listener: socket.socket) -> None:
    steps = ((_LOAD_WORD, _SOURCE_ADDRESS), (_MODULO, LANES), (_RETURN, 0))
    program = ctypes.create_string_buffer(
        b"".join(struct.pack("HBBi", code, 0, 0, operand) for code, operand in steps)
    )
    description = struct.pack("HP", len(steps), ctypes.addressof(program))
    listener.setsockopt(socket.SOL_SOCKET, _SO_ATTACH_REUSEPORT_CBPF, description)
