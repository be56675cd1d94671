"""The gateway's own lookups. Only a name goes in, so nothing of a computer's query can get out."""

import asyncio
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network

import dns.asyncresolver
import dns.exception
import dns.name
import dns.resolver

from core.policy.addresses import is_public
from core.policy.refusals import Reason
from gateway_proxy.clients import MAX_WAITING_LOOKUPS, Client
from gateway_proxy.denial import Denied
from gateway_proxy.dns_wire import EDNS_PAYLOAD_BYTES, MAX_ADDRESSES, Code

MIN_TTL_S, MAX_TTL_S = 1, 300
ATTEMPT_TIMEOUT_S = 1.5
LOOKUP_TIMEOUT_S = 4.5
MAX_ALIAS_LOOKUPS = 8
CACHED_NAMES = 10_000


@dataclass(slots=True)
class Answer:
    code: Code
    addresses: list[str]  # Public ones only; one that fails is moved to the back.
    expires: float
    failure: Reason = Reason.UNRESOLVED  # Why, if there are none.


class Resolver:
    def __init__(self, servers: Sequence[IPv4Address], source: str | None) -> None:
        self.public_ranges: Sequence[IPv4Network] = ()
        self._source = source
        self._cache: dict[str, Answer] = {}
        self._lookups: dict[str, asyncio.Task[Answer]] = {}
        self._upstream = dns.asyncresolver.Resolver(configure=False)
        self._upstream.nameservers = [str(server) for server in servers]
        self._upstream.timeout = ATTEMPT_TIMEOUT_S
        self._upstream.use_edns(0, payload=EDNS_PAYLOAD_BYTES)

    def count_as_public(self, ranges: Sequence[IPv4Network]) -> None:
        if ranges != self.public_ranges:
            self.public_ranges = ranges
            self._cache.clear()

    def cached(self, name: str) -> Answer | None:
        answer = self._cache.get(name)
        return answer if answer and answer.expires > time.monotonic() else None

    def look_up(self, name: str, client: Client, then: Callable[[Answer], None]) -> None:
        """Ask upstream at the client's expense, or join whoever is asking already."""
        lookup = self._lookups.get(name)
        if client.waiting_lookups >= MAX_WAITING_LOOKUPS or not (lookup or client.spend_lookup()):
            raise Denied(Reason.TOO_MANY, name)
        if lookup is None:
            lookup = self._lookups[name] = asyncio.create_task(self._refresh(name))

        def deliver(finished: asyncio.Task[Answer]) -> None:
            client.waiting_lookups -= 1
            if not finished.cancelled():
                then(finished.result())

        client.waiting_lookups += 1
        lookup.add_done_callback(deliver)

    async def _refresh(self, name: str) -> Answer:
        found: list[str] = []
        code, ttl_s = Code.NOERROR, MIN_TTL_S
        try:
            async with asyncio.timeout(LOOKUP_TIMEOUT_S):
                found, ttl_s = await self._ask(dns.name.from_text(name))
        except dns.resolver.NXDOMAIN:
            code = Code.NXDOMAIN
        except (dns.exception.DNSException, OSError):
            code = Code.SERVFAIL
        finally:
            del self._lookups[name]
        public = [each for each in found if is_public(IPv4Address(each), self.public_ranges)]
        expires = time.monotonic() + (max(ttl_s, MIN_TTL_S) if public else MIN_TTL_S)
        failure = Reason.NOT_PUBLIC if found else Reason.UNRESOLVED
        self._cache.pop(name, None)
        if len(self._cache) >= CACHED_NAMES:
            del self._cache[next(iter(self._cache))]
        answer = self._cache[name] = Answer(code, public[:MAX_ADDRESSES], expires, failure)
        return answer

    async def _ask(self, name: dns.name.Name) -> tuple[list[str], int]:
        """Follows aliases to their end. The names on the way are not cached: they gain nothing."""
        ttl_s = MAX_TTL_S
        for _ in range(MAX_ALIAS_LOOKUPS):
            answer = await self._upstream.resolve(
                name, "A", source=self._source, raise_on_no_answer=False
            )
            ttl_s = min(ttl_s, answer.chaining_result.minimum_ttl)
            if answer.rrset or answer.canonical_name == name:
                return [record.address for record in answer.rrset or ()], ttl_s
            name = answer.canonical_name
        return [], MIN_TTL_S
