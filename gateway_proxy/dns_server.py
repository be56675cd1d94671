"""DNS for the computers, over UDP and TCP, whichever server they address."""

import socket
import time
from collections.abc import Callable
from functools import partial

from core.policy.refusals import Attempt, Reason
from core.policy.sites import Access
from gateway_proxy.clients import Client
from gateway_proxy.connection import Connection, Shared
from gateway_proxy.denial import Denied
from gateway_proxy.dns_wire import MAX_QUERY_BYTES, Code, Query, parse_query, reply
from gateway_proxy.ends import End
from gateway_proxy.resolver import Answer

DATAGRAMS_AT_ONCE = 64
_DESTINATION_BYTES = socket.CMSG_SPACE(12)


def answer(shared: Shared, client: Client, query: Query, send: Callable[[bytes], None]) -> None:
    """Call `send` once, now or when the name has been resolved."""
    name = query.name
    if query.fault:
        send(reply(query, query.fault))
    elif name is None or client.access(name) is Access.UNLISTED:
        reason = Reason.UNLISTED if name else Reason.BAD_NAME
        shared.ledger.refuse(client, name or "", Attempt.LOOKED_UP, reason)
        send(reply(query, Code.NXDOMAIN))
    elif not query.wants_addresses:
        send(reply(query, Code.NOERROR))
    else:

        def deliver(found: Answer) -> None:
            if not found.addresses:
                shared.ledger.refuse(client, name, Attempt.LOOKED_UP, found.failure)
            ttl_s = max(0, int(found.expires - time.monotonic()))
            packet = reply(query, found.code, found.addresses, ttl_s)
            if cached and ttl_s:
                client.remember_reply(query.packet[2:], packet[2:])
            send(packet)

        if cached := shared.resolver.cached(name):
            deliver(cached)
            return
        try:
            shared.resolver.look_up(name, client, deliver)
        except Denied as denied:
            shared.ledger.refuse(client, name, Attempt.LOOKED_UP, denied.reason)
            send(reply(query, Code.SERVFAIL))


class DatagramServer:
    def __init__(
        self, listener: socket.socket, shared: Shared, identify: Callable[[str], Client]
    ) -> None:
        self._socket = listener
        self._shared = shared
        self._identify = identify

    def on_event(self, events: int) -> None:
        for _ in range(DATAGRAMS_AT_ONCE):
            try:
                packet, route, _, sender = self._socket.recvmsg(MAX_QUERY_BYTES, _DESTINATION_BYTES)
            except BlockingIOError:
                return
            client = self._identify(sender[0])
            if known := client.recent_replies.get(packet[2:]):
                self._send(route, sender, packet[:2] + known)
            elif query := parse_query(packet):
                answer(self._shared, client, query, partial(self._send, route, sender))

    def _send(
        self, route: list[tuple[int, int, bytes]], sender: tuple[str, int], packet: bytes
    ) -> None:
        # Handing back the query's IP_PKTINFO makes the reply come from the server that was asked.
        try:
            self._socket.sendmsg((packet,), route, 0, sender)
        except OSError:
            return  # As if lost on the way: the client asks again.


class DnsConnection(Connection):
    """Answers one query at a time, in order."""

    port = 53
    attempt = Attempt.LOOKED_UP
    _waiting = False
    _reading = False

    def readable(self, end: End) -> None:
        end.inbox += end.receive()
        self.resume()

    def resume(self) -> None:
        near = self.near
        self._reading = True
        while not (self._waiting or near.blocked) and len(near.inbox) >= 2:
            size = int.from_bytes(near.inbox[:2])
            if size <= MAX_QUERY_BYTES and len(near.inbox) < 2 + size:
                break
            if size > MAX_QUERY_BYTES or not (query := parse_query(near.inbox[2 : 2 + size])):
                raise Denied(Reason.MALFORMED)
            near.inbox, self._waiting, self.deadline = near.inbox[2 + size :], True, 0.0
            answer(self.shared, self.client, query, self._send)
        self._reading = False
        self.paused = self._waiting or bool(near.blocked)
        if near.ended and not self.paused:
            self.close()
        else:
            self.expect_opening()

    def refusal(self, denied: Denied) -> None:
        return None

    def _send(self, packet: bytes) -> None:
        if not self.closed:
            self.near.send(len(packet).to_bytes(2) + packet)
            self._waiting = False
            if not self._reading:
                self.handle(self.resume)
