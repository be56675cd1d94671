"""A computer's TCP connection: judged, dialled onwards, relayed, booked and closed.

The near end is the computer and the far end the site. Handlers change state; `_settle` then works
out from that state alone what to wait for, and charges what is tied up to the computer.
"""

import logging
import socket
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from ipaddress import IPv4Address
from select import EPOLLERR, EPOLLIN, EPOLLOUT
from typing import ClassVar

from core.policy.addresses import is_public
from core.policy.refusals import Attempt, Reason
from gateway_proxy.clients import SPLICE_BELOW_HELD_BYTES, Client
from gateway_proxy.denial import Denied
from gateway_proxy.ends import PIPE_BYTES, READ_BYTES, End
from gateway_proxy.lanes import Lane
from gateway_proxy.ledger import Ledger
from gateway_proxy.resolver import Answer, Resolver

OPENING_TIMEOUT_S = 10
NEXT_ADDRESS_AFTER_S = 3
LAST_ADDRESS_TIMEOUT_S = 15
MAX_ADDRESSES_TRIED = 4
LINGER_S = 3
# The least that an unfinished hello, request or dial is charged, which bounds their number.
OPENING_CHARGE_BYTES = 16 * 1024

_IPV4, _STREAM = int(socket.AF_INET), int(socket.SOCK_STREAM | socket.SOCK_NONBLOCK)
_IP_BIND_ADDRESS_NO_PORT = 24

log = logging.getLogger(__name__)


@dataclass(slots=True)
class Shared:
    """What all connections have in common."""

    resolver: Resolver
    ledger: Ledger
    source: str | None  # The address that sites see.
    free_connections: int


class Connection(ABC):
    port: ClassVar[int]
    attempt: ClassVar[Attempt] = Attempt.DIALLED

    def __init__(
        self, shared: Shared, lane: Lane, client: Client, near: socket.SocketType, source_port: int
    ) -> None:
        self.shared = shared
        self.lane = lane
        self.client = client
        self.source_port = source_port
        self.near = End(near, self)
        self.far: End | None = None
        self.site = ""
        self.deadline = 0.0  # None of any kind once bytes flow: a stream may be silent for hours.
        self.paused = False  # The protocol wants nothing from the near end for now.
        self.opening = b""  # What the site gets first; set only while dialling.
        self.finishing = False
        self.closed = False
        self._address = ""
        self._answer: Answer | None = None
        self._untried: list[str] = []
        self._unbooked_connections = 0
        self._held_bytes = 0
        client.connections.add(self)
        shared.free_connections -= 1

    @abstractmethod
    def readable(self, end: End) -> None: ...

    @abstractmethod
    def refusal(self, denied: Denied) -> bytes | None:
        """What tells the computer of a refusal; None if only a reset can."""

    def resume(self) -> None:  # noqa: B027
        """The site has been reached, or an end has taken all that it was owed."""

    def on_event(self, end: End, events: int) -> None:
        try:
            if end is self.near and events & EPOLLERR:
                self.close(reset=True)
            elif self.opening:
                if end is self.far:
                    self._greet(end)
            else:
                if events & EPOLLOUT and end.blocked:
                    self._flush(end)
                if events & EPOLLIN and end.wanted:
                    if self.finishing:
                        end.receive()
                    else:
                        self.readable(end)
        except Exception as error:
            self._fail(error, end)
        self._settle()

    def handle(self, step: Callable[[], None]) -> None:
        """Run a step that no socket has prompted."""
        if not self.closed:
            try:
                step()
            except Exception as error:
                self._fail(error, self.near)
            self._settle()

    def dial(self, site: str, opening: bytes) -> None:
        """Connect to the gateway's own address for a site that has been judged."""
        self.hang_up()
        self.site, self.opening, self.deadline = site, opening, 0.0
        resolver = self.shared.resolver
        if answer := resolver.cached(site):
            self._resolved(answer)
        else:
            resolver.look_up(site, self.client, lambda a: self.handle(lambda: self._resolved(a)))

    def judge(self, site: str) -> None:
        if reason := self.client.objection(site, self.source_port):
            raise Denied(reason, site)

    def relay(self, source: End) -> None:
        """Pass on whatever comes, and the end of it."""
        sink = self.far if source is self.near else self.near
        assert sink
        if source.leaving and not source.bulky:
            # Held back for an instant, the last bytes and the hang-up share one packet.
            while not sink.blocked and (data := source.receive()):
                sink.send(data, more=True)
        else:
            self.pass_on(source, sink, PIPE_BYTES)
        if source.ended:
            if sink.ended:
                self.close()
            else:
                sink.shut()

    def pass_on(self, source: End, sink: End, limit: int) -> int:
        """Move bytes unseen. `limit` is at least one read's worth."""
        if source.bulky and self.client.held_bytes < SPLICE_BELOW_HELD_BYTES:
            return sink.splice_from(source, limit)
        if data := source.receive():
            sink.send(data)
            if len(data) == READ_BYTES:
                source.bulky = True
                self.near.socket.setblocking(False)
        return len(data)

    def expect_opening(self) -> None:
        self.deadline = self.deadline or time.monotonic() + OPENING_TIMEOUT_S
        self.near.acknowledge()

    def expire(self) -> None:
        if self.opening:
            self._try_next_address()
        elif self.near.inbox:
            raise Denied(Reason.TOO_SLOW)
        else:
            self.close()

    def recheck(self) -> None:
        """Cut the connection if today's policy would not have admitted it."""
        if self.site and (
            self.client.objection(self.site, self.source_port)
            or (
                self._address
                and not is_public(IPv4Address(self._address), self.shared.resolver.public_ranges)
            )
        ):
            self._cut(Reason.REVOKED)

    def book(self) -> None:
        near, far = self.near, self.far
        if far and (far.written or near.written):
            self.shared.ledger.use(
                self.client, self.site, self._unbooked_connections, far.written, near.written
            )
            self._unbooked_connections = far.written = near.written = 0

    def hang_up(self, reset: bool = False) -> None:
        if self.far:
            self.book()
            self.far.close(self.lane, reset)
            self.far, self._address = None, ""

    def finish(self, last_words: bytes = b"") -> None:
        """Close, but hear the computer out: unread bytes would draw a reset, losing its reply."""
        self.hang_up()
        self.opening = self.near.inbox = b""
        self.finishing, self.paused, self.deadline = True, False, 0.0
        if last_words:
            self.near.send(last_words)
        if not self.near.blocked:
            self._linger()

    def close(self, reset: bool = False) -> None:
        if not self.closed:
            self.closed = True
            self.hang_up(reset)
            self.near.close(self.lane, reset)
            self.client.connections.remove(self)
            self.client.held_bytes -= self._held_bytes
            self.shared.free_connections += 1

    def _resolved(self, answer: Answer) -> None:
        if not answer.addresses:
            raise Denied(answer.failure, self.site)
        self._answer, self._untried = answer, answer.addresses[:MAX_ADDRESSES_TRIED]
        self._try_next_address()

    def _try_next_address(self) -> None:
        assert self._answer
        if self.far:
            self._answer.addresses.sort(key=self._address.__eq__)
            self.hang_up()
        if not self._untried:
            raise Denied(Reason.UNREACHABLE, self.site)
        outward = socket.SocketType(_IPV4, _STREAM)
        self.far = far = End(outward, self)
        self._address = self._untried.pop(0)
        outward.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # The handshake's last packet then carries the opening bytes.
        outward.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 0)
        if self.shared.source:
            outward.setsockopt(socket.IPPROTO_IP, _IP_BIND_ADDRESS_NO_PORT, 1)
            outward.bind((self.shared.source, 0))
        outward.connect_ex((self._address, self.port))  # A failure shows at the first write.
        self._greet(far)
        if self.opening and self.far is far:
            patience_s = NEXT_ADDRESS_AFTER_S if self._untried else LAST_ADDRESS_TIMEOUT_S
            self.deadline = time.monotonic() + patience_s

    def _greet(self, far: End) -> None:
        far.send(b"" if far.blocked else self.opening)
        if far.broken:
            self._try_next_address()
        elif far.written:
            self.opening, self.deadline, self._unbooked_connections = b"", 0.0, 1
            self.resume()

    def _flush(self, end: End) -> None:
        end.flush()
        if not end.blocked:
            if self.finishing:
                self._linger()
            else:
                self.resume()

    def _linger(self) -> None:
        self.near.shut()
        self.deadline = time.monotonic() + LINGER_S

    def _settle(self) -> None:
        if self.closed:
            return
        near, far = self.near, self.far
        if far and far.broken and far.ended:
            self.finish()
            far = None
        if near.broken or (self.finishing and near.ended and not near.blocked):
            self.close(reset=near.broken)
            return
        held_bytes = near.blocked + len(near.inbox) + len(self.opening)
        held_back = self.paused or self.opening or (far and far.blocked)
        near.watch(self.lane, not held_back)
        if far:
            held_bytes += far.blocked + len(far.inbox)
            far.watch(self.lane, not near.blocked)
        if self.deadline or self.opening:
            held_bytes += OPENING_CHARGE_BYTES
        if growth := held_bytes - self._held_bytes:
            self._held_bytes = held_bytes
            self.client.held_bytes += growth
            if growth > 0 and self.client.holds_too_much(self.source_port):
                self._cut(Reason.TOO_MANY)

    def _cut(self, reason: Reason) -> None:
        if not self.finishing:
            self.shared.ledger.refuse(self.client, self.site, self.attempt, reason)
        self.close(reset=True)

    def _fail(self, error: Exception, end: End) -> None:
        if isinstance(error, Denied):
            self.shared.ledger.refuse(self.client, error.name, self.attempt, error.reason)
            if (last_words := self.refusal(error)) is not None:
                self.finish(last_words)
                return
        elif not isinstance(error, OSError):
            log.error("BUG: a connection from %s failed", self.client.address, exc_info=error)
        elif end is self.far and self.near.has_unsent():
            # Passing the site's reset on would destroy what it sent before.
            self.finish()
            return
        self.close(reset=True)
