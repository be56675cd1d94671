"""The resolver of the lab's internet, which logs every query."""

import asyncio
import contextlib
from collections.abc import Iterable
from ipaddress import IPv4Address

import dns.exception
import dns.message
import dns.rcode
import dns.rdatatype
import dns.rrset

from core.errors import Refusal
from lab.internet.log import OutsideLog

_TTL_S = 5


def spellings(name: str) -> tuple[str, str]:
    """The entries that cover a name, the closer one first."""
    return name, "*." + name.partition(".")[2]


class Resolver(asyncio.DatagramProtocol):
    def __init__(self, free_addresses: Iterable[IPv4Address], log: OutsideLog) -> None:
        self.records: dict[str, IPv4Address] = {}
        self._free_addresses = iter(free_addresses)
        self._log = log

    def register(self, name: str) -> IPv4Address:
        """Give a name an address of its own, as browsers share connections to one address."""
        if (address := next(self._free_addresses, None)) is None:
            raise Refusal(f"the lab's internet has no address left for {name}")
        self.records[name] = address
        return address

    def answer(self, wire: bytes, client: str) -> bytes | None:
        try:
            query = dns.message.from_wire(wire)
            reply = dns.message.make_response(query, recursion_available=True)
        except dns.exception.DNSException:
            return None
        for question in query.question[:1]:
            name = question.name.to_text(omit_final_dot=True).lower()
            self._log.add(client=client, name=name, type=dns.rdatatype.to_text(question.rdtype))
            address = next(filter(None, map(self.records.get, spellings(name))), None)
            if address is None:
                reply.set_rcode(dns.rcode.NXDOMAIN)
            elif question.rdtype == dns.rdatatype.A:
                record = dns.rrset.from_text(question.name, _TTL_S, "IN", "A", str(address))
                reply.answer.append(record)
        return reply.to_wire()

    async def listen(self, address: IPv4Address) -> None:
        loop = asyncio.get_running_loop()
        self._transport, _ = await loop.create_datagram_endpoint(lambda: self, (str(address), 53))
        self._server = await asyncio.start_server(self._serve_stream, str(address), 53)

    def datagram_received(self, data: bytes, addr: tuple[str, int]) -> None:
        if reply := self.answer(data, addr[0]):
            self._transport.sendto(reply, addr)

    async def _serve_stream(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        client = writer.get_extra_info("peername")[0]
        with contextlib.closing(writer), contextlib.suppress(EOFError, ConnectionError):
            while True:
                length = int.from_bytes(await reader.readexactly(2))
                if not (reply := self.answer(await reader.readexactly(length), client)):
                    return
                writer.write(len(reply).to_bytes(2) + reply)
