"""The gateway's moving parts, put together: listeners, the policy in force, timers and records."""

import asyncio
import logging
import resource
import signal
import socket
import sqlite3
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from ipaddress import IPv4Address
from select import EPOLLIN

from core.clock import Clock
from core.errors import Refusal
from core.link.gateway import GatewayPolicy
from core.policy.refusals import Reason
from gateway_proxy.clients import Client
from gateway_proxy.connection import Connection, Shared
from gateway_proxy.dns_server import DatagramServer, DnsConnection
from gateway_proxy.http_relay import HttpConnection
from gateway_proxy.lanes import LANES, Lane, Watcher, open_listener
from gateway_proxy.ledger import Ledger, Page
from gateway_proxy.records import Records
from gateway_proxy.resolver import Resolver
from gateway_proxy.tls_relay import TlsConnection

ACCEPTS_AT_ONCE = 32
RECORD_EVERY_S = 5
UNWRITTEN_PAGES = 720
RESERVED_DESCRIPTORS = 1500  # Listeners, lanes, pipes and lookups.
MAX_CONNECTIONS_IN_ALL = 65_536

_IPV4, _STREAM = int(socket.AF_INET), int(socket.SOCK_STREAM)

ListenerStore = Callable[[str, Callable[[], socket.socket]], socket.socket]

log = logging.getLogger(__name__)


class Gateway:
    """Admits nothing until it is given a policy."""

    def __init__(
        self,
        resolvers: Sequence[IPv4Address],
        records: Records,
        clock: Clock,
        source: str | None = None,
        on_stranger: Callable[[str], None] = lambda address: None,
    ) -> None:
        _, descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (descriptors, descriptors))
        if descriptors < 2 * RESERVED_DESCRIPTORS:
            raise Refusal(
                f"it may open only {descriptors} files; raise `ulimit -Hn` to 20000 or more"
            )
        capacity = min(MAX_CONNECTIONS_IN_ALL, (descriptors - RESERVED_DESCRIPTORS) // 2)
        self.shared = Shared(Resolver(resolvers, source), Ledger(clock.now()), source, capacity)
        self.stopping = asyncio.Event()
        self._records = records
        self._clock = clock
        self._on_stranger = on_stranger
        self._clients: dict[str, Client] = {}
        self._strangers = Client("", None)
        self._listeners: list[tuple[Lane, socket.socket]] = []
        self._unwritten: deque[Page] = deque(maxlen=UNWRITTEN_PAGES)
        self._writing = asyncio.Lock()

    def listen(self, interface: str, store: ListenerStore = lambda name, make: make()) -> None:
        for number in range(LANES):
            lane = Lane()
            for protocol in (TlsConnection, HttpConnection, DnsConnection):
                make = partial(open_listener, interface, socket.SOCK_STREAM, protocol.port)
                listener = store(f"tcp-{protocol.port}-{number}", make)
                self._serve(lane, listener, _Acceptor(self, lane, listener, protocol))
            make = partial(open_listener, interface, socket.SOCK_DGRAM, DnsConnection.port)
            listener = store(f"udp-{DnsConnection.port}-{number}", make)
            self._serve(lane, listener, DatagramServer(listener, self.shared, self.identify))

    def stop_listening(self) -> None:
        # Not closed here: a lookup that is under way still owes its reply.
        for lane, listener in self._listeners:
            lane.forget(listener.fileno())
        self._listeners.clear()

    def enforce(self, policy: GatewayPolicy) -> None:
        """On return, no connection is open that this policy would refuse."""
        self.shared.resolver.count_as_public(policy.public_ranges)
        wanted = {str(address): rules for address, rules in policy.clients.items()}
        for address, client in list(self._clients.items()):
            rules = wanted.get(address)
            same_owner = rules is not None and rules.owner == client.owner
            client.adopt(rules if same_owner else None)
            for connection in list(client.connections):
                connection.recheck()
                if not same_owner:
                    connection.close(reset=True)
            if not same_owner:
                del self._clients[address]
        for address in wanted.keys() - self._clients.keys():
            self._clients[address] = Client(address, wanted[address])

    def identify(self, address: str) -> Client:
        if client := self._clients.get(address):
            return client
        self._on_stranger(address)
        return self._strangers

    def connections(self) -> Iterator[Connection]:
        for client in (self._strangers, *self._clients.values()):
            yield from list(client.connections)

    def is_idle(self) -> bool:
        return not any(each.connections or each.waiting_lookups for each in self._clients.values())

    async def run(self) -> None:
        """Serve until `stopping` is set, as SIGTERM and SIGINT do; then write the last records."""
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, self.stopping.set)
        async with asyncio.TaskGroup() as tasks:
            chores = [
                tasks.create_task(self._keep_deadlines()),
                tasks.create_task(self._keep_records()),
            ]
            await self.stopping.wait()
            for chore in chores:
                chore.cancel()
        self.stop_listening()
        for connection in self.connections():
            connection.close(reset=True)
        await self.write_records()

    async def _keep_deadlines(self) -> None:
        while True:
            await asyncio.sleep(1)
            now = time.monotonic()
            for client in self._clients.values():
                client.recent_replies.clear()
            for connection in self.connections():
                if 0 < connection.deadline <= now:
                    connection.handle(connection.expire)

    async def _keep_records(self) -> None:
        while True:
            # In step with the calendar, so that no page straddles two minutes.
            into_page_s = self._clock.now().timestamp() % RECORD_EVERY_S
            await asyncio.sleep(RECORD_EVERY_S - into_page_s + 0.01)
            await self.write_records()

    async def write_records(self) -> None:
        for connection in self.connections():
            connection.book()
        self._unwritten.append(self.shared.ledger.turn_page(self._clock.now()))
        # Shielded: a page whose write was cut off halfway would be written twice.
        await asyncio.shield(self._write_pages())

    async def _write_pages(self) -> None:
        async with self._writing:
            while self._unwritten:
                page = self._unwritten.popleft()
                try:
                    await asyncio.to_thread(self._records.write, page)
                except sqlite3.Error as error:
                    log.error("cannot write the records, and will try again: %s", error)
                    self._unwritten.appendleft(page)
                    return

    def _serve(self, lane: Lane, listener: socket.socket, server: Watcher) -> None:
        lane.watch(listener.fileno(), server, EPOLLIN)
        self._listeners.append((lane, listener))


class _Acceptor:
    def __init__(
        self, gateway: Gateway, lane: Lane, listener: socket.socket, protocol: type[Connection]
    ) -> None:
        self._gateway = gateway
        self._lane = lane
        self._protocol = protocol
        # `accept` wraps this in Python that costs more than the rest of opening a connection.
        self._accept = listener._accept  # type: ignore[attr-defined]

    def on_event(self, events: int) -> None:
        shared = self._gateway.shared
        for _ in range(ACCEPTS_AT_ONCE):
            try:
                descriptor, (address, source_port) = self._accept()
            except OSError:
                return
            near = socket.SocketType(_IPV4, _STREAM, 0, descriptor)
            client = self._gateway.identify(address)
            if client.has_room(shared.free_connections, source_port):
                connection = self._protocol(shared, self._lane, client, near, source_port)
                connection.on_event(connection.near, EPOLLIN)
            else:
                shared.ledger.refuse(client, "", self._protocol.attempt, Reason.TOO_MANY)
                near.close()
            if time.monotonic() > self._lane.turn_ends:
                return
