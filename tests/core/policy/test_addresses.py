from ipaddress import IPv4Network, IPv6Address, ip_address

import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.policy.addresses import is_public


@pytest.mark.parametrize("text", ["93.184.215.14", "172.32.0.1", "2606:2800:21f::1"])
def test_public(text):
    assert is_public(ip_address(text))


@pytest.mark.parametrize(
    "text",
    ["0.0.0.0", "127.0.0.2", "100.64.0.1", "169.254.1.1", "224.0.0.1", "::1", "fd00::1", "ff02::1"],
)
def test_not_public(text):
    assert not is_public(ip_address(text))


@given(st.ip_addresses(v=4))
def test_never_more_generous_than_the_standard_library(address):
    assert not is_public(address) or (address.is_global and not address.is_multicast)


@given(st.ip_addresses(v=4))
def test_no_wrapped_ipv4_address_is_public(address):
    six_to_four = IPv6Address(0x2002 << 112 | int(address) << 80)
    wrapped = [IPv6Address(f"{prefix}{address}") for prefix in ("::ffff:", "64:ff9b::", "2001::")]
    assert not any(is_public(each) for each in (six_to_four, *wrapped))


def test_an_operators_range_counts_and_opens_no_other():
    ranges = [IPv4Network("203.0.113.0/24")]
    assert is_public(ip_address("203.0.113.9"), ranges)
    assert not is_public(ip_address("203.0.113.9"))
    assert not is_public(ip_address("10.0.0.1"), ranges)
