"""Makes the kernel hand the gateway all that computers send to its ports, and reject the rest.

A routing rule declares every address local on the computers' interface. Nothing from there can be
forwarded, and no address is translated, so a flood has no connection-tracking table to fill.
"""

import re
import socket
import subprocess
from dataclasses import dataclass
from ipaddress import IPv4Network
from pathlib import Path

from core.errors import Refusal
from core.link.bootstrap import gateway_address

TABLE = "inet fleet_gateway"
ROUTING_TABLE = "80"
_KERNEL_SETTINGS = {
    "icmp_ratemask": "0",  # Or rejections of UDP turn into silence after the first few.
    "tcp_tw_reuse": "1",  # Or one computer can use up the ports towards a site that all need.
}
_RULE = ("priority", ROUTING_TABLE, "lookup", ROUTING_TABLE)


@dataclass(frozen=True)
class JumpHost:
    """A machine that is a gateway and the operators' way in, and is closed to everything else."""

    network: IPv4Network
    user_id: int


@dataclass(frozen=True)
class Interception:
    interface: str
    jump_host: JumpHost | None = None

    def __post_init__(self) -> None:
        known = [name for _, name in socket.if_nameindex()]
        if self.interface not in known or not re.fullmatch(r"[\w.-]+", self.interface):
            raise Refusal(f"there is no interface {self.interface!r}; choose from {known}")

    def install(self) -> None:
        """Replaces what an earlier run left, without a gap."""
        for name, value in _KERNEL_SETTINGS.items():
            Path("/proc/sys/net/ipv4", name).write_text(value)
        _run("nft", "-f", "-", text=f"table {TABLE}\ndelete table {TABLE}\n{self.ruleset()}")
        _run("ip", "route", "replace", "local", "default", "dev", "lo", "table", ROUTING_TABLE)
        if not _run("ip", "rule", "list", "iif", self.interface, *_RULE):
            _run("ip", "rule", "add", "iif", self.interface, *_RULE)

    def remove(self) -> None:
        """The bar on forwarding stays: without its gateway, a computer must reach nothing."""
        _run("ip", "rule", "delete", "iif", self.interface, *_RULE)
        _run("ip", "route", "flush", "table", ROUTING_TABLE)
        for chain in ("arriving", "from_computers", "leaving", "time_service"):
            _run("nft", f"flush chain {TABLE} {chain}")

    def ruleset(self) -> str:
        inside = f'"{self.interface}"'
        jump_limit = jump_source = ""
        if host := self.jump_host:
            to_computers = f"oifname {inside} ip daddr {host.network} tcp dport 22"
            jump_limit = f"{to_computers} accept; meta skuid {host.user_id} goto rejecting"
            jump_source = f"{to_computers} snat ip to {gateway_address(host.network)}"
        return f"""
table {TABLE} {{
    chain arriving {{
        type filter hook prerouting priority raw
        iifname {inside} goto from_computers
        {"goto from_outside" if host else "tcp sport { 80, 443 } notrack"}
    }}
    chain from_computers {{
        meta nfproto ipv4 tcp dport {{ 53, 80, 443 }} notrack accept
        meta nfproto ipv4 udp dport 53 notrack accept
        udp dport 123 meter clocks {{ ip saddr timeout 1m limit rate 10/second }} accept
        fib daddr type {{ local, broadcast }} udp sport 67 udp dport 68 notrack accept
        fib daddr type local tcp sport 22 tcp flags & (syn | ack) != syn accept
        fib daddr type local icmp type echo-request notrack accept
        icmp type destination-unreachable notrack accept
        icmpv6 type {{ nd-neighbor-solicit, nd-neighbor-advert }} accept
        goto rejecting
    }}
    chain rejecting {{
        meta l4proto tcp reject with tcp reset
        reject
    }}
    chain from_outside {{
        notrack
        iif lo accept
        tcp dport 22 accept
        tcp flags & (syn | ack) != syn meta l4proto tcp accept
        udp sport {{ 53, 123 }} udp dport >= 1024 accept
        udp sport 67 udp dport 68 accept
        icmp type {{ destination-unreachable, time-exceeded }} accept
        icmpv6 type {{ nd-neighbor-solicit, nd-neighbor-advert, nd-router-advert }} accept
        drop
    }}
    chain leaving {{
        type filter hook output priority raw
        {jump_limit}
        oifname {inside} udp sport 123 accept
        {"notrack" if host else "tcp dport { 80, 443 } notrack"}
        oifname {inside} notrack
    }}
    chain time_service {{
        type nat hook prerouting priority dstnat
        iifname {inside} meta nfproto ipv4 udp dport 123 redirect
    }}
    chain operators {{
        type nat hook postrouting priority srcnat
        {jump_source}
    }}
    chain forwarding {{
        type filter hook forward priority filter
        iifname {inside} reject
        {"drop" if host else f"oifname {inside} drop"}
    }}
}}
"""


def _run(*command: str, text: str | None = None) -> str:
    done = subprocess.run(command, input=text, capture_output=True, text=True, timeout=30)
    if done.returncode:
        raise Refusal(f"{' '.join(command)} failed: {done.stderr.strip()}")
    return done.stdout
