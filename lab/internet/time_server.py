"""A time server (RFC 4330) that tells the host's time."""

import asyncio
import struct
import time
from ipaddress import IPv4Address

_SECONDS_FROM_1900_TO_1970 = 2208988800
_PACKET_BYTES = 48
_VERSION_BITS = 0b00111000
_SERVER_MODE = 4


class TimeServer(asyncio.DatagramProtocol):
    async def listen(self, address: IPv4Address) -> None:
        loop = asyncio.get_running_loop()
        self._transport, _ = await loop.create_datagram_endpoint(lambda: self, (str(address), 123))

    def datagram_received(self, data: bytes, addr: tuple[str, int]) -> None:
        if len(data) >= _PACKET_BYTES:
            now = (int((time.time() + _SECONDS_FROM_1900_TO_1970) * 2**32) % 2**64).to_bytes(8)
            first = data[0] & _VERSION_BITS | _SERVER_MODE
            header = struct.pack("!BBBb8x4s", first, 1, data[2], -20, b"LOCL")
            self._transport.sendto(header + now + data[40:48] + now + now, addr)
