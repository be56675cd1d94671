"""A computer as the gateway knows it: what it may reach, and how much it is using."""

import time
from typing import TYPE_CHECKING

from core.link.bootstrap import DAEMON_PORTS
from core.link.gateway import ClientPolicy
from core.policy.refusals import Reason
from core.policy.sites import Access, decide

if TYPE_CHECKING:
    from gateway_proxy.connection import Connection

MAX_CONNECTIONS = 8192
MAX_HELD_BYTES = 40 * 1024 * 1024
SPLICE_BELOW_HELD_BYTES = 12 * 1024 * 1024  # A stalled splice holds far more than a stalled copy.
# On top of those, so that an employee cannot crowd out its own daemon.
DAEMON_EXTRA_CONNECTIONS = 64
DAEMON_EXTRA_BYTES = 4 * 1024 * 1024
MAX_WAITING_LOOKUPS = 2048
UPSTREAM_LOOKUPS_PER_S = 100
UPSTREAM_LOOKUP_BURST = 500
REMEMBERED_NAMES = 1024
REMEMBERED_REPLIES = 128


class Client:
    """One address under one owner. All unknown addresses share one, with no owner and no sites."""

    def __init__(self, address: str, policy: ClientPolicy | None) -> None:
        self.address = address
        self.owner = policy.owner if policy else None
        self.connections: set[Connection] = set()
        self.held_bytes = 0
        self.waiting_lookups = 0
        self._lookup_allowance = float(UPSTREAM_LOOKUP_BURST)
        self._allowance_time = time.monotonic()
        self.adopt(policy)

    def adopt(self, policy: ClientPolicy | None) -> None:
        self.sites = frozenset(policy.sites if policy else ())
        self.daemon_sites = frozenset(policy.daemon_sites if policy else ())
        self._access: dict[str, Access] = {}
        # DNS replies by query, both without their id. Forgotten each second, as their TTLs age.
        self.recent_replies: dict[bytes, bytes] = {}

    def remember_reply(self, query: bytes, reply: bytes) -> None:
        if len(self.recent_replies) < REMEMBERED_REPLIES:
            self.recent_replies[query] = reply

    def access(self, name: str) -> Access:
        access = self._access.get(name)
        if access is None:
            if len(self._access) >= REMEMBERED_NAMES:
                self._access.clear()
            access = self._access[name] = decide(name, self.sites, self.daemon_sites).access
        return access

    def objection(self, name: str, source_port: int) -> Reason | None:
        access = self.access(name)
        if access is Access.OPEN:
            return None
        if access is Access.UNLISTED:
            return Reason.UNLISTED
        return None if source_port in DAEMON_PORTS else Reason.DAEMON_ONLY

    def has_room(self, free_connections: int, source_port: int) -> bool:
        """Whoever floods leaves a third of what was free, however many flood."""
        count = len(self.connections)
        if source_port in DAEMON_PORTS and free_connections > 0:
            count -= DAEMON_EXTRA_CONNECTIONS
        return count < MAX_CONNECTIONS and count < 2 * free_connections

    def holds_too_much(self, source_port: int) -> bool:
        extra = DAEMON_EXTRA_BYTES if source_port in DAEMON_PORTS else 0
        return self.held_bytes > MAX_HELD_BYTES + extra

    def spend_lookup(self) -> bool:
        now = time.monotonic()
        earned = (now - self._allowance_time) * UPSTREAM_LOOKUPS_PER_S
        self._allowance_time = now
        self._lookup_allowance = min(UPSTREAM_LOOKUP_BURST, self._lookup_allowance + earned)
        if self._lookup_allowance < 1:
            return False
        self._lookup_allowance -= 1
        return True
