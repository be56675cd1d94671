import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.errors import Refusal
from core.policy.sites import (
    Access,
    Decision,
    decide,
    deciding_entry,
    normalise_entry,
    normalise_name,
    wire_name,
)

labels = st.lists(st.sampled_from(["a", "b", "ab"]), min_size=1, max_size=4)


@pytest.mark.parametrize(
    ("typed", "entry"),
    [
        (" Example.COM.\r\n", "example.com"),
        ("\ufeffexample.com", "example.com"),
        ("HTTPS://user:pw@example.com:443/a/b?c=d@e#f", "example.com"),
        ("example.com/docs?from=https://example.org", "example.com"),
        ("https://*.Example.com/", "*.example.com"),
        ("Bücher.example.com", "xn--bcher-kva.example.com"),
        ("faß.de", "xn--fa-hia.de"),
        ("例え。テスト", "xn--r8jz45g.xn--zckzah"),
        ("cdn_1.example.com", "cdn_1.example.com"),
    ],
)
def test_spellings_of_one_entry(typed, entry):
    assert normalise_entry(typed) == entry


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        *((text, "IP addresses") for text in ("8.8.8.8", "0x7f.1", "2130706433", "[::1]", "::1")),
        *((text, "local") for text in ("localhost", "db", "a.internal", "*.local", "*.com")),
        *((text, "wildcard") for text in ("*", "*example.com", "a.*.example.com")),
        *(
            (text, "give a name")
            for text in ("", "a..com", "-a.com", "a" * 64 + ".com", "a%2eb.com")
        ),
        ("https://example.com\\@example.org", "backslash"),
        ("example.com example.org", "space"),
        ("ada@example.com", "@"),
        ("example.com:8443", "ports 80 and 443"),
        ("ssh://example.com", "HTTP and HTTPS"),
        ("example.com/" + "a" * 9000, "at most"),
    ],
    ids=lambda value: value[:30],
)
def test_what_cannot_be_listed(typed, cause):
    with pytest.raises(Refusal, match=cause):
        normalise_entry(typed)


def test_one_name_is_not_a_wildcard():
    with pytest.raises(Refusal, match="wildcard"):
        normalise_name("*.example.com")


@given(st.text(max_size=12), st.sampled_from(["", ".com", ".example.com/"]))
def test_any_text_is_refused_or_becomes_a_stable_entry_that_the_wire_can_match(text, ending):
    try:
        entry = normalise_entry(text + ending)
    except Refusal:
        return
    assert wire_name(entry.removeprefix("*.").encode()) == entry.removeprefix("*.")
    assert normalise_entry(entry) == entry


@pytest.mark.parametrize("raw", [b"a.org\0.a.com", b"a.com\n", b"*.a.com", b"a.com..", b"1.2.3.4"])
def test_wire_bytes_that_are_no_name(raw):
    assert wire_name(raw) is None


@given(labels, labels)
def test_a_wildcard_covers_whole_labels_below_it_and_nothing_else(name, listed):
    is_below = len(name) > len(listed) and name[-len(listed) :] == listed
    assert bool(deciding_entry(".".join(name), {".".join(["*", *listed])})) == is_below
    assert bool(deciding_entry(".".join(name), {".".join(listed)})) == (name == listed)


def test_the_most_specific_entry_decides_unless_the_site_is_the_daemons():
    sites = {"*.a.com", "*.b.a.com", "api.a.com"}
    assert decide("x.b.a.com", sites, ()) == Decision(Access.OPEN, "*.b.a.com")
    assert decide("api.a.com", sites, {"*.a.com"}) == Decision(Access.DAEMON_ONLY, "*.a.com")
    assert decide("a.com", sites, ()) == Decision(Access.UNLISTED, None)
