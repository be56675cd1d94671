"""One socket of a relayed connection, and what is waiting to be written to it."""

import fcntl
import os
import socket
import struct
from contextlib import suppress
from select import EPOLLET, EPOLLIN, EPOLLOUT, EPOLLRDHUP
from typing import TYPE_CHECKING

from gateway_proxy.lanes import Lane

if TYPE_CHECKING:
    from gateway_proxy.connection import Connection

READ_BYTES = 32 * 1024
PIPE_BYTES = 1024 * 1024
SPARE_PIPES = 4

_READING = EPOLLIN | EPOLLRDHUP
_NOW = int(socket.MSG_DONTWAIT)
_MORE_TO_COME = int(socket.MSG_DONTWAIT | socket.MSG_MORE)
_SIOCOUTQNSD = 0x894B
_CLOSE_WITH_RESET = struct.pack("ii", 1, 0)

Pipe = tuple[int, int]
_spare_pipes: list[Pipe] = []


def _borrow_pipe() -> Pipe:
    if _spare_pipes:
        return _spare_pipes.pop()
    pipe = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    with suppress(PermissionError):  # Past the user's quota of pipe memory, a small one has to do.
        fcntl.fcntl(pipe[0], fcntl.F_SETPIPE_SZ, PIPE_BYTES)
    return pipe


def _return_pipe(pipe: Pipe, empty: bool) -> None:
    if empty and len(_spare_pipes) < SPARE_PIPES:
        _spare_pipes.append(pipe)
    else:
        os.close(pipe[0])
        os.close(pipe[1])


class End:
    """Nothing is read for an end while it is `blocked`, so it never owes more than one read."""

    __slots__ = (
        "_backlog",
        "_pipe",
        "_piped",
        "_watched",
        "blocked",
        "broken",
        "bulky",
        "connection",
        "descriptor",
        "ended",
        "inbox",
        "leaving",
        "socket",
        "wanted",
        "written",
    )

    def __init__(self, opened: socket.SocketType, connection: "Connection") -> None:
        self.socket = opened
        self.descriptor = opened.fileno()
        self.connection: Connection | None = connection
        self.inbox = b""  # Read from this end and not passed on yet.
        self.leaving = False  # It has hung up, but what it sent may not all have been read.
        self.ended = False  # It will send no more.
        self.broken = False  # It will take no more.
        self.bulky = False  # It sends enough to be worth splicing.
        self.blocked = 0  # The memory that is tied up until it can take more.
        self.wanted = True  # It may be read. An event can be older than a change of mind.
        self.written = 0
        self._backlog = b""
        self._pipe: Pipe | None = None
        self._piped = 0
        self._watched = 0

    def on_event(self, events: int) -> None:
        if self.connection:
            self.leaving = events & EPOLLRDHUP != 0
            self.connection.on_event(self, events)

    def watch(self, lane: Lane, reading: bool) -> None:
        self.wanted = reading and not self.ended
        # A hang-up is reported even when nothing is asked for; edge-triggered, only once.
        events = (_READING if self.wanted else 0) | (EPOLLOUT if self.blocked else 0) or EPOLLET
        if events != self._watched:
            if self._watched:
                lane.epoll.modify(self.descriptor, events)
            else:
                lane.epoll.register(self.descriptor, events)
                lane.watchers[self.descriptor] = self
            self._watched = events

    def receive(self) -> bytes:
        try:
            data = self.socket.recv(READ_BYTES, _NOW)
        except BlockingIOError:
            return b""
        if not data:
            self.ended = True
        return data

    def send(self, data: bytes, more: bool = False) -> None:
        if self._backlog:
            data = self._backlog + data
        try:
            sent = self.socket.send(data, _MORE_TO_COME if more else _NOW)
        except BlockingIOError:
            sent = 0
        except OSError:
            # What this end sent before it broke may still be there to read.
            self.broken, sent, data = True, 0, b""
        self.written += sent
        self._backlog = data[sent:]
        self.blocked = len(self._backlog)

    def splice_from(self, source: "End", limit: int) -> int:
        """Move bytes here inside the kernel. Both sockets must be non-blocking."""
        self._pipe = pipe = _borrow_pipe()
        moved = 0
        try:
            moved = os.splice(source.descriptor, pipe[1], min(limit, PIPE_BYTES))
            source.ended = not moved
        except BlockingIOError:
            pass
        finally:
            self._piped = moved
            self.flush()
        return moved

    def flush(self) -> None:
        if self._pipe is None:
            self.send(b"")
            return
        try:
            sent = self._piped and os.splice(self._pipe[0], self.descriptor, self._piped)
            self._piped -= sent
            self.written += sent
        except BlockingIOError:
            pass
        except OSError:
            self.broken = True
        if self._piped and not self.broken:
            self.blocked = PIPE_BYTES
        else:
            _return_pipe(self._pipe, empty=not self._piped)
            self._pipe, self.blocked = None, 0

    def shut(self) -> None:
        try:
            self.socket.shutdown(socket.SHUT_WR)
        except OSError:
            self.broken = True

    def acknowledge(self) -> None:
        """A sender may be holding the rest of its message back until this part is acknowledged."""
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)

    def has_unsent(self) -> bool:
        return any(fcntl.ioctl(self.descriptor, _SIOCOUTQNSD, bytes(4)))

    def close(self, lane: Lane, reset: bool = False) -> None:
        self.connection, self.wanted = None, False
        if self._pipe:
            _return_pipe(self._pipe, empty=False)
        if reset:
            self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _CLOSE_WITH_RESET)
        if self._watched:
            lane.forget(self.descriptor)
        self.socket.close()
