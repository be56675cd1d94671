import random
from contextlib import suppress
from datetime import timedelta
from ipaddress import IPv4Network, ip_address

import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.errors import Refusal
from core.policy.addresses import is_public
from fleet.events.delivery import retry_delay
from fleet.events.webhooks import checked_url


@pytest.mark.parametrize(
    "typed",
    [
        "https://Hooks.Example.com/A",
        " hooks.example.com/A\r\n",
        "HTTPS://hooks.example.com:443/A#x",
    ],
)
def test_a_url_means_the_same_however_it_is_pasted(typed):
    assert str(checked_url(typed, [])) == "https://hooks.example.com/A"


@pytest.mark.parametrize(
    "host",
    [
        "localhost",
        "127.0.0.1",
        "[::1]",
        "[::ffff:10.0.0.1]",
        "2130706433",
        "0x7f.1",
        "db.internal",
        "",
    ],
)
def test_local_urls_are_refused(host):
    with pytest.raises(Refusal):
        checked_url(f"https://{host}/hook", [])


@given(
    st.lists(st.sampled_from([*"ab1.:/@[]%\\#? é\n", "https://", "http://", "10.0.0.1", ".com"]))
)
def test_any_text_is_a_public_https_url_or_is_refused(parts):
    with suppress(Refusal):
        url = checked_url("".join(parts), [IPv4Network("203.0.113.0/24")])
        assert url.scheme == "https"
        with suppress(ValueError):
            assert is_public(ip_address(url.host))


@given(st.integers(1, 10**6), st.integers())
def test_retry_delays_are_bounded_and_keep_their_jitter(failures, seed):
    delays = {retry_delay(failures, random.Random(seed + n)) for n in range(3)}
    assert len(delays) > 1
    assert all(timedelta(seconds=0.5) <= delay <= timedelta(minutes=15) for delay in delays)
