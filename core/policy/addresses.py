"""Which addresses may be dialled on an employee's behalf."""

from collections.abc import Iterable
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network

# Spelt out because `is_global` admits multicast and differs between Python's patch releases.
_SPECIAL_V4 = tuple(
    IPv4Network(block)
    for block in (
        "0.0.0.0/8",
        "10.0.0.0/8",
        "100.64.0.0/10",
        "127.0.0.0/8",
        "169.254.0.0/16",
        "172.16.0.0/12",
        "192.0.0.0/24",
        "192.0.2.0/24",
        "192.88.99.0/24",
        "192.168.0.0/16",
        "198.18.0.0/15",
        "198.51.100.0/24",
        "203.0.113.0/24",
        "224.0.0.0/3",
    )
)
# IPv4-mapped and NAT64 addresses lie outside this block; Teredo and 6to4 are cut out of it below.
_GLOBAL_V6 = IPv6Network("2000::/3")
_SPECIAL_V6 = tuple(map(IPv6Network, ("2001::/23", "2001:db8::/32", "2002::/16", "3fff::/20")))


def is_public(
    address: IPv4Address | IPv6Address, public_ranges: Iterable[IPv4Network] = ()
) -> bool:
    """Whether the address is on the internet, or in a range that the operator counts as such.

    An IPv6 address that wraps an IPv4 one is never public, whatever it wraps.
    """
    if isinstance(address, IPv6Address):
        return address in _GLOBAL_V6 and not any(address in block for block in _SPECIAL_V6)
    if any(address in block for block in public_ranges):
        return True
    return not any(address in block for block in _SPECIAL_V4)
