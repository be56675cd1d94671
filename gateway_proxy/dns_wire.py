"""Reads a computer's DNS question and writes the reply.

Only the question is taken from a query, and a reply always fits 512 bytes, so none is truncated.
"""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from ipaddress import IPv4Address

from core.policy.sites import wire_name

MAX_QUERY_BYTES = 4096
MAX_ADDRESSES = 14
EDNS_PAYLOAD_BYTES = 1232

_HEADER = struct.Struct("!HHHHHH")
_IS_RESPONSE, _OPCODE, _RECURSION_DESIRED, _RECURSION_AVAILABLE = 0x8000, 0x7800, 0x100, 0x80
_ADDRESS_QUESTION = b"\x00\x01\x00\x01"  # Type A, class IN.
_OPT_START = b"\x00\x00\x29"
_OPT_RECORD = _OPT_START + struct.pack("!HIH", EDNS_PAYLOAD_BYTES, 0, 0)
_NAME_OF_QUESTION = b"\xc0\x0c"


class Code(IntEnum):
    NOERROR = 0
    FORMERR = 1
    SERVFAIL = 2
    NXDOMAIN = 3
    NOTIMP = 4


@dataclass(slots=True)
class Query:
    packet: bytes
    id: int
    flags: int
    question: bytes = b""
    name: str | None = None  # None if it is not a host name.
    edns: bool = False
    fault: Code | None = None

    @property
    def wants_addresses(self) -> bool:
        return self.question.endswith(_ADDRESS_QUESTION)


def parse_query(packet: bytes) -> Query | None:
    """None for what must get no reply at all."""
    if len(packet) < _HEADER.size:
        return None
    query_id, flags, questions, _, _, additional = _HEADER.unpack_from(packet)
    if flags & _IS_RESPONSE:
        return None
    if flags & _OPCODE:
        return Query(packet, query_id, flags, fault=Code.NOTIMP)
    labels = []
    at = _HEADER.size
    limit = min(len(packet) - 4, at + 255)
    while at < limit and 0 < (size := packet[at]) < 64:
        labels.append(packet[at + 1 : at + 1 + size])
        at += 1 + size
    if questions != 1 or at >= limit or packet[at]:
        return Query(packet, query_id, flags, fault=Code.FORMERR)
    dotted = b".".join(labels)
    # A dot inside a label would make the name that is judged differ from the one asked for.
    name = wire_name(dotted) if dotted.count(b".") == len(labels) - 1 else None
    edns = additional > 0 and packet.startswith(_OPT_START, at + 5)
    return Query(packet, query_id, flags, packet[_HEADER.size : at + 5], name, edns)


def reply(query: Query, code: Code, addresses: Sequence[str] = (), ttl_s: int = 0) -> bytes:
    start = _NAME_OF_QUESTION + _ADDRESS_QUESTION + struct.pack("!IH", ttl_s, 4)
    records = [start + IPv4Address(address).packed for address in addresses[:MAX_ADDRESSES]]
    flags = query.flags & (_OPCODE | _RECURSION_DESIRED) | _IS_RESPONSE | _RECURSION_AVAILABLE
    header = _HEADER.pack(query.id, flags | code, bool(query.question), len(records), 0, query.edns)
    return b"".join((header, query.question, *records, _OPT_RECORD if query.edns else b""))
